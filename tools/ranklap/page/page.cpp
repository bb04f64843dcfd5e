// Puts the data that page/data.d.ts describes into the page.
#include "page/page.hpp"

#include <string_view>
#include <utility>

#include "findings/findings.hpp"
#include "page/diff_data.hpp"
#include "page/profile_data.hpp"
#include "page/scaling_data.hpp"
#include "page_text.hpp"

namespace ranklap::command {
namespace {

template <class WriteComponents>
std::string page_of(WriteComponents write_components) {
  std::string data;
  JsonWriter json{data};
  write_components(json.open('{').key("components").open('['));
  json.close(']').close('}');

  // With no "<" in it, nothing in the data can end its element or begin another.
  std::string element = R"(<script id="data" type="application/json">)";
  for (const char c : data) {
    if (c == '<') {
      element += "\\u003c";
    } else {
      element += c;
    }
  }
  constexpr std::string_view place = "<!-- data -->";
  std::string page{page_text};
  return page.replace(page.find(place), place.size(), element + "</script>");
}

}  // namespace

std::string profile_page(std::vector<Component> components, const Notes& notes,
                         Binaries& binaries) {
  const std::vector<Explanation> explained = findings_in(components);
  return page_of([&](JsonWriter& json) {
    for (std::size_t i = 0; i < components.size(); ++i)
      write_component(json, std::move(components[i]), explained[i], notes, binaries);
  });
}

std::string diff_page(const std::vector<Comparison>& comparisons, const Notes& notes,
                      const GateVerdict& gate) {
  return page_of([&](JsonWriter& json) {
    // The page opens on its first component, so those that fail the gate come first.
    for (const bool fails : {true, false}) {
      for (const Comparison& comparison : comparisons) {
        if ((gate.failing.count(comparison.diff.name) != 0) == fails)
          write_component(json, comparison, notes, gate);
      }
    }
  });
}

std::string scaling_page(const std::vector<ScalingStudy>& studies, const Notes& notes) {
  return page_of([&](JsonWriter& json) {
    for (const ScalingStudy& study : studies) write_component(json, study, notes);
  });
}

}  // namespace ranklap::command
