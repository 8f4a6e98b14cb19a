// Every metric splits into a cost between two rows and a cost across a row. So each row that has targets
// offers each column one candidate, and the winning row never goes back as one walks down a column. The
// search takes a few rows, then eight times as many and so on, each between the winners of the samples around
// it.
//
// Columns are counted in words of 32 that are aligned in the whole raster. A source has an empty word at
// each end, which stands for all columns beyond. Rows with targets are taken in groups of four.
#include "proximity/programs.hpp"

#include <fmt/format.h>

namespace stencilc::operators::proximity {
namespace {

std::string metric_functions(Metric metric) {
  return fmt::format("const flat = {}\nconst sphere = {}\n", metric == Metric::manhattan,
                     metric == Metric::great_circle) +
         kMetric;
}

}  // namespace

std::string survey_program(Type type, bool chosen_values) {
  return fmt::format(
             "field raster: {0}[2D]\nfield wanted: {0}[1D]\nconst chosen = {1}\nconst fractional = {2}\n",
             name_of(type), chosen_values, is_float(type)) +
         kSurvey;
}

std::string gaps_program(Metric metric) { return metric_functions(metric) + kGaps; }

std::string search_program(const SearchForm& form) {
  const bool last = form.last;
  return metric_functions(form.metric) +
         fmt::format(R"(
field raster: {}[2D]
const ratio = {}
const gpu = {}
const last = {}
const ties = {}
const merge = {}
const wants_distance = {}
const wants_allocation = {}
const wants_direction = {}
const wants_place = {}
)",
                     name_of(last ? form.allocation.value_or(Type::u8) : Type::u8), kFinestStride / 8,
                     form.gpu, last, form.ties(), last && form.merge, last && form.distance,
                     last && form.allocation, last && form.direction, last && form.place) +
         kLevel + (last && !form.ties() ? kDistances : kSearch);
}

}  // namespace stencilc::operators::proximity
