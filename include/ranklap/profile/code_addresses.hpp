// Turns an address of this process into one that all ranks share.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <ranklap/base/run_id.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/names.hpp>
#include <ranklap/profile/samples.hpp>
#include <ranklap/record/call_sites.hpp>

namespace ranklap::detail {

// Adds the mapping's file to the list, and returns its id, or 0 if the code is in no file. A file
// with a build id has the same id under any path.
inline std::uint64_t add_file_of(const CodeMapping& mapping, std::vector<CodeFile>& files) {
  if (mapping.path.empty()) return 0;
  CodeFile file{0, valid_utf8(mapping.path), mapping.build_id.text(), mapping.status.size,
                mapping.status.modified_unix_ns};
  const std::string identity =
      !file.build_id.empty() ? file.build_id
                             : concat({file.size, " ", file.modified_unix_ns, " ", file.path});
  file.id = leading_number(short_hash(identity), 16) + 1;
  combine(files, {file});
  return file.id;
}

// Sets the address of a call, and returns text such as "model+0x1a2b", or none if it is in no file.
inline std::string place_of_call_site(const CallSite& site, std::vector<CodeFile>& files,
                                      CodeAddress& address) {
  if (site.mapping == nullptr || site.mapping->path.empty()) return {};
  // The return address itself may belong to the next line.
  address = {add_file_of(*site.mapping, files), site.return_address - 1 - site.mapping->file_start};
  return concat({valid_utf8(site.mapping->file_name()), "+0x", hexadecimal(address.offset)});
}

// Gives the region of a call site a full name such as "MPI_Send (model+0x1a2b)", and notes its
// address. Any other region keeps its names.
inline void name_call_site(RegionNames& names, const Name& name, ProfiledCode& code) {
  const CallSite* const site = as_call_site(name);
  CodeAddress address;
  const std::string place = site != nullptr ? place_of_call_site(*site, code.files, address) : "";
  if (place.empty()) return;
  names.full_name = call_site_name(names.short_name, place);
  code.call_sites.emplace(names.full_name, address);
}

}  // namespace ranklap::detail
