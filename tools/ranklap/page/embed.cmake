# Joins the page's sources into one text, and writes it as the header page_text.hpp. This is done
# while configuring, so that the header is there for clang-tidy before anything is built.

# The scripts are modules, for the sake of the linter and the type checker. A file on disk cannot
# import others, so they become one: each comes after those it imports.
set(scripts dom.js format.js tree.js state.js search.js presenter.js profile_presenter.js
  diff_presenter.js scaling_presenter.js calls_presenter.js scaling_plot.js flame.js rows.js
  column_widths.js table.js heat_axis.js heat.js functions.js loop.js views.js component.js main.js)

function(read_page_source result name)
  set(path ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

set(script "")
foreach(name IN LISTS scripts)
  read_page_source(text ${name})
  string(APPEND script "${text}")
endforeach()
string(REGEX REPLACE "\nimport [^;]*;" "" script "${script}")
string(REPLACE "\nexport " "\n" script "${script}")

read_page_source(theme theme.css)
read_page_source(style page.css)
read_page_source(page page.html)
string(REPLACE "<!-- style -->" "<style>\n${theme}${style}</style>" page "${page}")
string(REPLACE "<!-- script -->" "<script type=\"module\">\n${script}</script>" page "${page}")
read_page_source(stacks_page stacks.html)
# The page of stacks has no script to choose a theme, so it follows the system's.
string(REGEX REPLACE ":root.data-theme=.dark.. ({[^}]*})"
  "@media (prefers-color-scheme: dark) { :root \\1 }" theme "${theme}")
string(REPLACE "<!-- style -->" "<style>\n${theme}</style>" stacks_page "${stacks_page}")
file(CONFIGURE OUTPUT page_text.hpp @ONLY CONTENT [[
// Made from tools/ranklap/page by embed.cmake.
#pragma once
// The page is longer than the 65,536 characters that the standard promises for a literal.
#pragma GCC system_header
namespace ranklap::command {
inline constexpr const char* page_text = R"page(@page@)page";
inline constexpr const char* stacks_page_text = R"page(@stacks_page@)page";
}
]])
