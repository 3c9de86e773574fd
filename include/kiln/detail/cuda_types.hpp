#pragma once

// The structs behind CUDA's handle types, so that Kiln's headers need no CUDA include path.
struct CUctx_st;
struct CUevent_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUkern_st;
struct CUlib_st;
struct CUlinkState_st;
struct CUmemPoolHandle_st;
struct CUstream_st;
struct _nvrtcProgram;
struct nvJitLink;
