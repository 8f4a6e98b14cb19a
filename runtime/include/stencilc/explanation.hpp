#pragma once

#include <string>
#include <vector>

#include "stencilc/dims.hpp"

namespace stencilc {

/// What `explain` reports about a run, as data for programs that lay it out themselves.
struct Explanation {
  /// A heading, some lines of text, and then a table. The lines and the table may each be empty.
  struct Section {
    std::string title;
    std::vector<std::string> lines;
    /// The headings of the table's columns. Each row has a cell for each of them.
    std::vector<std::string> columns;
    std::vector<std::vector<std::string>> rows;
  };

  /// The offsets from a cell at which the statements read and write one field.
  struct Footprint {
    std::string field;
    std::vector<Dims> reads;
    std::vector<Dims> writes;
  };

  std::string title;
  std::vector<Section> sections;
  /// One for each field that is read or written at fixed offsets.
  std::vector<Footprint> footprints;
};

/// Lays the sections out as plain text, with aligned columns.
std::string to_string(const Explanation& explanation);

}  // namespace stencilc
