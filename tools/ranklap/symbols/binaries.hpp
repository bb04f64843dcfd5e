// Looks up addresses in the executables and shared libraries that a job ran. Each file is opened
// once and each address is looked up once, however many ranks have it and wherever they loaded it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/profile/process_state.hpp>

#include "symbols/frame_rule.hpp"

namespace ranklap::command {

using detail::Address;

struct SourceFrame {
  std::string function;  // without a symbol, an offset such as "libm.so.6+0x1a2b"
  std::string file{};    // empty without debug information
  int line = 0;
  bool is_inlined = false;
};

struct CallInstruction {
  enum class Kind { none, direct, imported, indirect };

  Kind kind = Kind::none;
  Address target = 0;         // of a direct call, as an offset
  std::string_view symbol{};  // of a call through the dynamic linker
};

// The system's libraries are the C library, the dynamic linker and the compilers' runtimes.
enum class Vendor { program, system, mpi, ranklap };

// A Binary is one version of one file. It takes offsets from where the file's first byte is loaded.
class Binary {
 public:
  enum class State { usable, missing, rebuilt, unreadable, in_kernel };

  // It also looks for a file of the same name in `folders`.
  Binary(const LoadedModule& module, const std::vector<std::string>& folders);
  Binary(const Binary&) = delete;
  Binary& operator=(const Binary&) = delete;
  ~Binary();

  const std::string& path() const { return path_; }
  const std::string& name() const { return name_; }
  State state() const { return state_; }
  Vendor vendor() const { return vendor_; }

  // Returns a clause such as "/home/ann/model is missing", or an empty text if nothing is wrong.
  std::string why_unusable() const;
  // Returns whether an MPI library is linked into it statically.
  bool has_mpi_inside();
  // Returns at least one frame: the function at the offset, and then those inlined into it.
  const std::vector<SourceFrame>& frames_at(Address offset);
  // Returns the unqualified name of the function that has an annotation's record, or an empty text.
  const std::string& function_with_site(Address offset);
  // Returns null if the file is not usable, or has no rule for the offset.
  const FrameRule* rule_at(Address offset);

  // These need a usable file.
  CallInstruction call_before(Address offset);
  Address start_of_function(Address offset);
  // Returns a size that the frame of the function at the offset has at least.
  Address least_frame_size(Address offset);
  bool has_name(Address function, std::string_view name);
  bool has_jump(Address from_function, Address to_function);

 private:
  struct Contents;

  std::string path_;
  std::string name_;
  State state_ = State::missing;
  Vendor vendor_;
  std::unique_ptr<Contents> contents_;
};

class Binaries {
 public:
  // `folders` are those of --binaries. It throws a Failure if one is no folder.
  explicit Binaries(std::vector<std::string> folders = {});

  Binary& of(const LoadedModule& module);

 private:
  const std::vector<std::string> folders_;
  std::map<std::string, Binary> binaries_;
};

// A CodePlace is an address of one process, in terms that all processes share.
struct CodePlace {
  Binary* binary = nullptr;  // null if the address is in no file
  Address offset = 0;
};

// An AddressSpace knows where one process has loaded its binaries.
class AddressSpace {
 public:
  AddressSpace(Binaries& binaries, const std::vector<LoadedModule>& modules)
      : binaries_(binaries), modules_(modules), opened_(modules.size()) {}

  CodePlace place_of(Address address);

 private:
  Binaries& binaries_;
  const std::vector<LoadedModule>& modules_;
  std::vector<Binary*> opened_;
};

}  // namespace ranklap::command
