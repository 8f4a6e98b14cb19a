#pragma once

#include <string>

#include "stencilc/proximity.hpp"

namespace stencilc::operators::proximity {

/// The .stencil files of this folder.
extern const char* const kClear;
extern const char* const kDistances;
extern const char* const kGaps;
extern const char* const kLevel;
extern const char* const kMetric;
extern const char* const kSearch;
extern const char* const kSurvey;
extern const char* const kWorst;

/// Marks the targets in `bits`, and lists the rows that have any.
std::string survey_program(Type type, bool chosen_values);
/// For each such row, what it costs to go across to its nearest target from each column.
std::string gaps_program(Metric metric);

/// Of the samples that the last level starts from, if no winner is wanted.
inline constexpr std::int64_t kFinestStride = 32;

struct SearchForm {
  Metric metric = Metric::euclidean;
  bool gpu = false;
  /// The last level takes every row and writes the outputs. The others take samples and write bounds.
  bool last = false;
  /// Whether the outputs hold the best of other sources already.
  bool merge = false;
  bool distance = false;
  bool direction = false;
  bool place = false;
  /// The raster's type, if allocation is wanted.
  std::optional<Type> allocation;

  /// Whether it matters which target wins.
  [[nodiscard]] bool ties() const { return allocation || direction || place; }
};
std::string search_program(const SearchForm& form);

}  // namespace stencilc::operators::proximity
