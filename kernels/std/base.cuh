// The stand-ins for the standard headers, of which NVRTC has none. Each serves both spellings, as
// <cmath> and <math.h>, and is known to the others as <__kiln/cmath>. They are C++11.
#pragma once

#define __KILN_GLOBAL(name) using ::name;
