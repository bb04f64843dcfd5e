// Turns the symbols of C++ and Fortran into the names that their programmers wrote.
#pragma once

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text.hpp"

namespace ranklap::command {

// Returns the symbol itself if it is not one of C++.
inline std::string demangled(const std::string& symbol) {
  if (!starts_with(symbol, "_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> text{
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free};
  return text ? text.get() : symbol;
}

// Returns `at` unless an operator's name begins there. Its signs and spaces, as in "operator<< <T>"
// or "operator new", are neither brackets nor separators.
inline std::size_t end_of_operator(std::string_view name, std::size_t at) {
  if (name.substr(at, 8) != "operator" || (at > 0 && name[at - 1] != ':' && name[at - 1] != ' '))
    return at;
  at += 8;
  for (const std::string_view sign : {"<=>", "<<", ">>", "->", "<", ">"}) {
    if (name.substr(at, sign.size()) != sign) continue;
    at += sign.size();
    break;
  }
  return std::min(name.find_first_not_of("= ", at), name.size());
}

// Splits a C++ name at each `separator` that is outside all brackets.
inline std::vector<std::string_view> split_name(std::string_view name, std::string_view separator) {
  std::vector<std::string_view> pieces;
  std::size_t first = 0;
  int depth = 0;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (const std::size_t end = end_of_operator(name, at); end > at) {
      at = end - 1;
    } else if (depth == 0 && name.substr(at, separator.size()) == separator) {
      pieces.push_back(name.substr(first, at - first));
      first = at + separator.size();
      at = first - 1;
    } else if (std::string_view{"(<{["}.find(name[at]) != std::string_view::npos) {
      ++depth;
    } else if (std::string_view{")>}]"}.find(name[at]) != std::string_view::npos) {
      --depth;
    }
  }
  pieces.push_back(name.substr(first));
  return pieces;
}

// Returns "step" for "step(int) const", and "operator()" for "operator()(int)".
inline std::string_view without_parameters(std::string_view piece) {
  const std::size_t end = piece.rfind(')');
  int depth = 0;
  for (std::size_t at = end; at != std::string_view::npos && at > 0; --at) {
    depth += piece[at] == ')' ? 1 : piece[at] == '(' ? -1 : 0;
    if (depth == 0) return piece.substr(0, at) == "operator" ? piece : piece.substr(0, at);
  }
  return piece;
}

// Returns a name such as "ocean::Grid::step<double>", with no return type and no parameters.
inline std::string function_name(const std::string& symbol) {
  // The compiler names a function's copies and parts "step.cold", "step.isra.0" and so on.
  std::string name = demangled(symbol.substr(0, symbol.find_first_of(".@", 1)));
  if (const std::size_t at = name.find("_MOD_"); starts_with(name, "__") && at != name.npos)
    return concat({name.substr(2, at - 2), "::", name.substr(at + 5)});  // as gfortran writes it
  if (!starts_with(symbol, "_Z")) return name;
  for (const std::string_view noise : {"(anonymous namespace)::", "[abi:cxx11]"}) {
    for (std::size_t at = 0; (at = name.find(noise, at)) != name.npos;)
      name.erase(at, noise.size());
  }
  std::string plain;
  for (const std::string_view piece : split_name(name, "::")) {
    const bool is_lambda = starts_with(piece, "{lambda");
    append(plain, {plain.empty() ? "" : "::", is_lambda ? "{lambda}" : without_parameters(piece)});
  }
  return std::string{split_name(plain, " ").back()};
}

// Returns "step" for "ocean::Grid::step<double>".
inline std::string_view unqualified(std::string_view name) {
  const std::string_view last = split_name(name, "::").back();
  return starts_with(last, "operator") ? last.substr(0, 10) : last.substr(0, last.find('<'));
}

// Returns the unqualified name of the function that an annotation lies in, given the symbol of the
// annotation's static record. Returns an empty text for any other symbol.
inline std::string function_of_site(const std::string& symbol) {
  const std::string name = function_name(symbol);
  const std::vector<std::string_view> pieces = split_name(name, "::");
  // RANKLAP_SCOPE declares its record in a lambda, which adds the scopes "{lambda}::operator()".
  const std::size_t inner = pieces.back() == "ranklap_site" ? 3 : 1;
  if (!starts_with(pieces.back(), "ranklap_site") || pieces.size() <= inner) return {};
  return std::string{unqualified(pieces[pieces.size() - inner - 1])};
}

}  // namespace ranklap::command
