#pragma once

#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

#define M_Ef static_cast<float>(M_E)
#define M_LOG2Ef static_cast<float>(M_LOG2E)
#define M_LOG10Ef static_cast<float>(M_LOG10E)
#define M_LN2f static_cast<float>(M_LN2)
#define M_LN10f static_cast<float>(M_LN10)
#define M_PIf static_cast<float>(M_PI)
#define M_PI_2f static_cast<float>(M_PI_2)
#define M_PI_4f static_cast<float>(M_PI_4)
#define M_1_PIf static_cast<float>(M_1_PI)
#define M_2_PIf static_cast<float>(M_2_PI)
#define M_2_SQRTPIf static_cast<float>(M_2_SQRTPI)
#define M_SQRT2f static_cast<float>(M_SQRT2)
#define M_SQRT1_2f static_cast<float>(M_SQRT1_2)

// NVRTC has no builtin for these, and a division by zero is no constant expression.
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#else
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#endif
#define HUGE_VALF INFINITY
#define HUGE_VAL static_cast<double>(INFINITY)
#define MAXFLOAT 3.40282346638528859812e+38F

#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
#define FP_ILOGB0 (-2147483647 - 1)
#define FP_ILOGBNAN (-2147483647 - 1)
