#pragma once

namespace stencilc::operators::neighbors {

/// The .stencil files of this folder.
extern const char* const kBoxes;
extern const char* const kKeys;
extern const char* const kOffsets;
extern const char* const kParticles;
extern const char* const kPoints;
extern const char* const kSurvey;
extern const char* const kTasks;
extern const char* const kTotals;

}  // namespace stencilc::operators::neighbors
