#include "symbols/binaries.hpp"

#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <optional>
#include <unordered_map>

#include <ranklap/profile/process_state.hpp>

#include "failure.hpp"
#include "symbols/call_instructions.hpp"
#include "symbols/debug_info.hpp"
#include "symbols/elf_file.hpp"
#include "symbols/function_names.hpp"

namespace ranklap::command {
namespace {

// A library that is in neither list counts as the program's, so its frames are never hidden.
constexpr std::string_view system_libraries =
    "[vdso] ld-linux ld-2. libc. libc-2. libm. libm-2. libpthread libdl. libdl-2. librt. librt-2. "
    "libstdc++ libc++ libgcc_s libgfortran libquadmath libgomp libomp. libiomp5 libifcore libasan "
    "libtsan";
constexpr std::string_view mpi_libraries =
    "libmpi. libmpi_ libmpich libmpifort libmpicxx libopen-pal libopen-rte libopen_mpi libompi "
    "libmca_ mca_ libpmi libprrte libucp. libucs. libuct libucm. libucc libhcoll libfabric libpsm "
    "libibverbs libmlx5 librdmacm libcxi libxpmem libevent_core libevent_pthreads libhwloc";

Vendor vendor_of(std::string_view file_name) {
  const auto is_among = [&](std::string_view prefixes) {
    const std::vector<std::string_view> list = detail::split(prefixes, ' ');
    return std::any_of(list.begin(), list.end(), [&](std::string_view prefix) {
      return detail::starts_with(file_name, prefix);
    });
  };
  if (is_among("libranklap. libranklap-")) return Vendor::ranklap;
  if (is_among(system_libraries)) return Vendor::system;
  const bool is_library = file_name.find(".so") != std::string_view::npos;
  return is_library && is_among(mpi_libraries) ? Vendor::mpi : Vendor::program;
}

Binary::State open_if_same(std::optional<ElfFile>& file, const std::string& path,
                           const LoadedModule& module) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0)
    return errno == EACCES ? Binary::State::unreadable : Binary::State::missing;
  if (!S_ISREG(status.st_mode) || file.emplace(path).module() == nullptr)
    return Binary::State::unreadable;
  // A copy that tar or scp has made keeps only the whole seconds.
  const auto [seconds, rest] = status.st_mtim;
  const bool has_same_time = seconds == module.modified_unix_ns / 1'000'000'000 &&
                             (rest == 0 || rest == module.modified_unix_ns % 1'000'000'000);
  const bool is_same = module.build_id.empty() ? status.st_size == module.size && has_same_time
                                               : file->build_id() == module.build_id;
  return is_same ? Binary::State::usable : Binary::State::rebuilt;
}

FrameRule::Expression expression_of(const Dwarf_Op* operations, std::size_t count) {
  FrameRule::Expression expression;
  for (std::size_t i = 0; i < count; ++i)
    expression.push_back({operations[i].atom, operations[i].number, operations[i].number2});
  return expression;
}

std::optional<FrameRule> read_rule(Dwarf_CFI* table, Address address) {
  constexpr int registers = 32;
  Dwarf_Frame* row = nullptr;
  if (dwarf_cfi_addrframe(table, address, &row) != 0) return std::nullopt;
  const std::unique_ptr<void, void (*)(void*)> owner{row, std::free};
  FrameRule rule;
  const int return_register = dwarf_frame_info(row, nullptr, nullptr, &rule.is_signal_frame);
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (return_register < 0 || return_register >= registers ||
      dwarf_frame_cfa(row, &operations, &count) != 0)
    return std::nullopt;
  rule.return_register = static_cast<std::size_t>(return_register);
  rule.frame_address = expression_of(operations, count);
  for (int number = 0; number < registers; ++number) {
    std::array<Dwarf_Op, 3> room{};
    if (dwarf_frame_register(row, number, room.data(), &operations, &count) != 0) continue;
    if (count > 0) rule.saved.emplace_back(number, expression_of(operations, count));
    // This is how libdw says that the return address is undefined.
    if (number == return_register && count == 0 && operations != nullptr) rule.is_outermost = true;
  }
  return rule;
}

// Returns the value that `make` has given for the key, and calls it only the first time.
template <class Map, class Make>
typename Map::mapped_type& cached(Map& map, const typename Map::key_type& key, const Make& make) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : map.emplace(key, make()).first->second;
}

}  // namespace

struct Binary::Contents {
  std::string symbol_at(Address offset) {
    const ElfFile::Symbol* const symbol = file ? file->symbol_at(first + offset) : nullptr;
    return symbol != nullptr ? std::string{symbol->name} : "";
  }

  std::optional<ElfFile> file;  // empty unless the binary is usable
  std::optional<DebugInfo> debug_info;
  Address first = 0;  // the file's own address for offset 0
  bool is_x86 = false;
  std::optional<bool> has_mpi;
  std::unordered_map<Address, std::vector<SourceFrame>> frames;
  std::unordered_map<Address, std::string> sites;
  std::unordered_map<Address, std::optional<FrameRule>> rules;
  std::unordered_map<Address, CallInstruction> calls;
  std::map<std::pair<Address, Address>, bool> jumps;
};

Binary::Binary(const LoadedModule& module, const std::vector<std::string>& folders)
    : path_(module.path),
      name_(path_.substr(path_.rfind('/') + 1)),
      vendor_(vendor_of(name_)),
      contents_(std::make_unique<Contents>()) {
  std::optional<ElfFile>& file = contents_->file;
  state_ = path_ == "[vdso]" ? State::in_kernel : open_if_same(file, path_, module);
  for (const std::string& folder : folders) {
    if (state_ != State::usable &&
        open_if_same(file, concat({folder, "/", name_}), module) == State::usable)
      state_ = State::usable;
  }
  if (state_ != State::usable) file.reset();
  if (!file) return;
  contents_->first = file->first_address();
  contents_->is_x86 = file->machine() == EM_X86_64;
}

Binary::~Binary() = default;

std::string Binary::why_unusable() const {
  if (state_ == State::usable || state_ == State::in_kernel) return {};
  return concat({printable(path_), state_ == State::missing ? " is missing"
                                   : state_ == State::rebuilt
                                       ? " has been rebuilt or replaced since the job started"
                                       : " cannot be read as a binary"});
}

bool Binary::has_mpi_inside() {
  Contents& own = *contents_;
  if (!own.has_mpi) own.has_mpi = own.file && own.file->defines("PMPI_Init");
  return *own.has_mpi;
}

const std::vector<SourceFrame>& Binary::frames_at(Address offset) {
  Contents& own = *contents_;
  return cached(own.frames, offset, [&] {
    const std::string symbol = own.symbol_at(offset);
    std::vector<SourceFrame> frames;
    // The system's sources would not help, and its exported names are the familiar ones.
    if (own.file && vendor_ != Vendor::system) {
      if (!own.debug_info) own.debug_info.emplace(own.file->module());
      frames = own.debug_info->frames_at(own.first + offset, symbol);
    }
    if (frames.empty()) frames.push_back({function_name(symbol)});
    std::string& function = frames.front().function;
    // An MPI call is best known by its symbol, whatever the source of a wrapper calls it.
    if (detail::starts_with(detail::lower_case(symbol), "mpi_") &&
        function.find(symbol) != std::string::npos)
      function = symbol;
    if (function.empty() && state_ == State::in_kernel) function = name_;
    if (function.empty())
      function = concat({name_, "+0x", detail::hexadecimal(own.first + offset)});
    return frames;
  });
}

const std::string& Binary::function_with_site(Address offset) {
  return cached(contents_->sites, offset,
                [&] { return function_of_site(contents_->symbol_at(offset)); });
}

const FrameRule* Binary::rule_at(Address offset) {
  Contents& own = *contents_;
  if (!own.file) return nullptr;
  const std::optional<FrameRule>& rule = cached(own.rules, offset, [&] {
    std::optional<FrameRule> found;
    for (const auto table_of : {dwfl_module_eh_cfi, dwfl_module_dwarf_cfi}) {
      Dwarf_Addr bias = 0;
      Dwarf_CFI* const table = found ? nullptr : table_of(own.file->module(), &bias);
      if (table != nullptr) found = read_rule(table, own.first + offset - bias);
    }
    // Its caller is in the executable, which may be missing.
    if (found && own.symbol_at(offset) == "__libc_start_main") found->is_outermost = true;
    return found;
  });
  return rule ? &*rule : nullptr;
}

CallInstruction Binary::call_before(Address offset) {
  Contents& own = *contents_;
  return cached(own.calls, offset, [&] {
    CallInstruction call =
        (own.is_x86 ? x86_call_before : aarch64_call_before)(*own.file, own.first + offset);
    call.target -= own.first;
    return call;
  });
}

Address Binary::start_of_function(Address offset) {
  return contents_->file->start_of_function(contents_->first + offset) - contents_->first;
}

Address Binary::least_frame_size(Address offset) {
  Contents& own = *contents_;
  if (!own.is_x86) return 0;
  return x86_reserved_bytes(*own.file, own.first + start_of_function(offset), own.first + offset);
}

bool Binary::has_name(Address function, std::string_view name) {
  return contents_->file->has_name(contents_->first + function, name);
}

bool Binary::has_jump(Address from_function, Address to_function) {
  Contents& own = *contents_;
  return cached(own.jumps, {from_function, to_function}, [&] {
    return command::has_jump(*own.file, own.is_x86, own.first + from_function,
                             own.first + to_function);
  });
}

Binaries::Binaries(std::vector<std::string> folders) : folders_(std::move(folders)) {
  for (const std::string& folder : folders_) {
    struct stat status {};
    if (::stat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode))
      throw Failure{concat({"--binaries takes a folder, and ", in_quotes(folder), " is none."})};
  }
}

Binary& Binaries::of(const LoadedModule& module) {
  const std::string key =
      concat({module.build_id, " ", module.size, " ", module.modified_unix_ns, " ", module.path});
  return binaries_.try_emplace(key, module, folders_).first->second;
}

CodePlace AddressSpace::place_of(Address address) {
  for (std::size_t i = 0; i < modules_.size(); ++i) {
    if (address < modules_[i].start || address >= modules_[i].end) continue;
    if (opened_[i] == nullptr) opened_[i] = &binaries_.of(modules_[i]);
    return {opened_[i], address - modules_[i].start};
  }
  return {nullptr, address};
}

}  // namespace ranklap::command
