#pragma once

#include "generator.hpp"

/// Fills a dense array, now and then with NaN and other edges.
void scatter_values(const stencilc::Array& array, Dice& dice);

/// Gives the elements these values, in C order.
void fill_with(const stencilc::View& array, const std::vector<double>& values);

/// Empty if they are the same.
std::string first_difference(const stencilc::View& expected, const stencilc::View& got);

/// The first seed and their number, which STENCILC_TEST_SEEDS=FIRST:COUNT replaces. STENCILC_TEST_LONG
/// multiplies that number.
std::pair<int, int> seeds(int usual_count);
