// Looks up addresses in the executables and shared libraries that a job ran. Each file is opened
// once and each address is looked up once, however many ranks have it and wherever they loaded it.
#pragma once

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "failure.hpp"
#include "symbols/call_instructions.hpp"
#include "symbols/debug_info.hpp"
#include "symbols/elf_file.hpp"
#include "symbols/frame_rule.hpp"
#include "symbols/frames.hpp"
#include "symbols/function_names.hpp"
#include "symbols/libraries.hpp"

namespace ranklap::command {

// Returns the value that `make` has given for the key, and calls it only the first time.
template <class Map, class Make>
typename Map::mapped_type& cached(Map& map, const typename Map::key_type& key, const Make& make) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : map.emplace(key, make()).first->second;
}

// A Binary is one version of one file. It takes the file's own addresses, as an ElfFile does.
class Binary {
 public:
  // It also looks for a file of the same name in `folders`.
  Binary(const LoadedModule& module, const std::vector<std::string>& folders) : path_(module.path) {
    state_ = path_ == "[vdso]" ? State::in_kernel : open_if_same(path_, module);
    for (const std::string& folder : folders) {
      if (!is_usable() && open_if_same(concat({folder, "/", name_}), module) == State::usable)
        state_ = State::usable;
    }
    if (!is_usable()) file_.reset();
    info_ = {path_, name_, why_unusable()};
  }

  const BinaryInfo& info() const { return info_; }
  const std::string& path() const { return path_; }
  const std::string& name() const { return name_; }
  bool is_usable() const { return state_ == State::usable; }
  bool is_in_kernel() const { return state_ == State::in_kernel; }
  Vendor vendor() const { return vendor_; }
  LibraryRole role() const { return role_; }

  // `offset` counts from where a process has loaded the file's first byte.
  Address address_of(Address offset) const { return offset + (file_ ? file_->first_address() : 0); }

  // Returns a clause such as "/home/ann/model is missing", or an empty text if nothing is wrong.
  std::string why_unusable() const {
    if (is_usable() || is_in_kernel()) return {};
    return concat({printable(path_), state_ == State::missing ? " is missing"
                                     : state_ == State::rebuilt
                                         ? " has been rebuilt or replaced since the job started"
                                         : " cannot be read as a binary"});
  }

  // Returns whether an MPI library is linked into it statically.
  bool has_mpi_inside() {
    if (!has_mpi_) has_mpi_ = file_ && file_->defines("PMPI_Init");
    return *has_mpi_;
  }

  // Returns at least one frame: the function at the address, and then those inlined into it.
  const std::vector<SourceFrame>& frames_at(Address address) {
    return cached(frames_, address, [&] {
      const std::string symbol = symbol_at(address);
      std::vector<SourceFrame> frames;
      // The system's sources would not help, and its exported names are the familiar ones.
      if (file_ && vendor_ != Vendor::system) {
        if (!debug_info_) debug_info_.emplace(file_->module());
        frames = debug_info_->frames_at(address, symbol);
      }
      if (frames.empty()) frames.push_back({function_name(symbol)});
      std::string& function = frames.front().function;
      // An MPI call is best known by its symbol, whatever the source of a wrapper calls it.
      if (starts_with(detail::lower_case(symbol), "mpi_") &&
          function.find(symbol) != std::string::npos)
        function = symbol;
      if (function.empty() && is_in_kernel()) function = name_;
      if (function.empty()) function = concat({name_, "+0x", detail::hexadecimal(address)});
      return frames;
    });
  }

  // Returns the unqualified name of the function that has an annotation's record, or an empty text.
  const std::string& function_with_site(Address address) {
    return cached(sites_, address, [&] { return function_of_site(symbol_at(address)); });
  }

  // Returns null if the file is not usable, or has no rule for the address.
  const FrameRule* rule_at(Address address) {
    if (!file_) return nullptr;
    const std::optional<FrameRule>& rule = cached(rules_, address, [&] {
      std::optional<FrameRule> found;
      for (const auto table_of : {dwfl_module_eh_cfi, dwfl_module_dwarf_cfi}) {
        Dwarf_Addr bias = 0;
        Dwarf_CFI* const table = found ? nullptr : table_of(file_->module(), &bias);
        if (table != nullptr) found = read_rule(table, address - bias);
      }
      // Its caller is in the executable, which may be missing.
      if (found && symbol_at(address) == "__libc_start_main") found->is_outermost = true;
      return found;
    });
    return rule ? &*rule : nullptr;
  }

  // The next three need a usable file.
  ElfFile& file() { return *file_; }

  CallInstruction call_before(Address address) {
    return cached(calls_, address, [&] {
      return (file_->is_x86() ? x86_call_before : aarch64_call_before)(*file_, address);
    });
  }

  bool has_jump(Address from, Address to) {
    return cached(jumps_, {from, to}, [&] { return command::has_jump(*file_, from, to); });
  }

 private:
  enum class State { usable, missing, rebuilt, unreadable, in_kernel };

  State open_if_same(const std::string& path, const LoadedModule& module) {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0)
      return errno == EACCES ? State::unreadable : State::missing;
    if (!S_ISREG(status.st_mode) || file_.emplace(path).module() == nullptr)
      return State::unreadable;
    // A copy that tar or scp has made keeps only the whole seconds.
    const auto [seconds, rest] = status.st_mtim;
    const bool has_same_time = seconds == module.modified_unix_ns / 1'000'000'000 &&
                               (rest == 0 || rest == module.modified_unix_ns % 1'000'000'000);
    const bool is_same = module.build_id.empty() ? status.st_size == module.size && has_same_time
                                                 : file_->build_id() == module.build_id;
    return is_same ? State::usable : State::rebuilt;
  }

  std::string symbol_at(Address address) {
    const ElfFile::Symbol* const symbol = file_ ? file_->symbol_at(address) : nullptr;
    return symbol != nullptr ? std::string{symbol->name} : "";
  }

  BinaryInfo info_;
  const std::string path_;
  const std::string name_ = path_.substr(path_.rfind('/') + 1);
  const Vendor vendor_ = vendor_of(name_);
  const LibraryRole role_ = role_of(name_);
  State state_ = State::missing;
  std::optional<ElfFile> file_;  // empty unless the binary is usable
  std::optional<DebugInfo> debug_info_;
  std::optional<bool> has_mpi_;
  std::unordered_map<Address, std::vector<SourceFrame>> frames_;
  std::unordered_map<Address, std::string> sites_;
  std::unordered_map<Address, std::optional<FrameRule>> rules_;
  std::unordered_map<Address, CallInstruction> calls_;
  std::map<std::pair<Address, Address>, bool> jumps_;
};

class Binaries {
 public:
  // `folders` are those of --binaries.
  explicit Binaries(std::vector<std::string> folders = {}) : folders_(std::move(folders)) {
    for (const std::string& folder : folders_) {
      if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored))
        throw Failure{concat({"--binaries takes a folder, and ", in_quotes(folder), " is none."})};
    }
  }

  Binary& of(const LoadedModule& module) {
    const std::string key =
        concat({module.build_id, " ", module.size, " ", module.modified_unix_ns, " ", module.path});
    return binaries_.try_emplace(key, module, folders_).first->second;
  }

 private:
  const std::vector<std::string> folders_;
  std::map<std::string, Binary> binaries_;
};

// A CodePlace is an address of one process, in terms that all processes share.
struct CodePlace {
  Binary* binary = nullptr;  // null if the address is in no file
  Address address = 0;       // the file's own

  bool is_usable() const { return binary != nullptr && binary->is_usable(); }
  Address function() const { return binary->file().start_of_function(address); }
};

// An AddressSpace knows where one process has loaded its binaries.
class AddressSpace {
 public:
  AddressSpace(Binaries& binaries, const std::vector<LoadedModule>& modules)
      : binaries_(binaries), modules_(modules), opened_(modules.size()) {}

  CodePlace place_of(Address address) {
    for (std::size_t i = 0; i < modules_.size(); ++i) {
      if (address < modules_[i].start || address >= modules_[i].end) continue;
      if (opened_[i] == nullptr) opened_[i] = &binaries_.of(modules_[i]);
      return {opened_[i], opened_[i]->address_of(address - modules_[i].start)};
    }
    return {nullptr, address};
  }

 private:
  Binaries& binaries_;
  const std::vector<LoadedModule>& modules_;
  std::vector<Binary*> opened_;
};

}  // namespace ranklap::command
