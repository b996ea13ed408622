// A stand-in for CUDA's driver with two GPUs. Memory is the host's, kernels do nothing, and each
// launch and wait between streams is noted in the file that FAKE_CUDA_LOG names.
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uintptr_t Handle;
typedef struct { Handle stream; } Event;

// Tests set these through ctypes.
int is_busy;
Handle capturing;

static __thread Handle context;

static void note(const char *format, ...) {
  FILE *log = getenv("FAKE_CUDA_LOG") ? fopen(getenv("FAKE_CUDA_LOG"), "a") : NULL;
  if (!log) return;
  va_list arguments;
  va_start(arguments, format);
  vfprintf(log, format, arguments);
  va_end(arguments);
  fclose(log);
}

// What needs a context fails without one, as in the real driver.
#define DONE return context ? 0 : 201
#define NOTHING(name) int name(void) { DONE; }

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuGetErrorName(int error, const char **name) { *name = "a fake error"; return 0; }
int cuDeviceGetCount(int *count) { *count = 2; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Fake GPU"); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 1UL << 30; return 0; }
int cuDeviceGetAttribute(int *value, int name, int device) {
  *value = name == 1 ? 1024 : name == 8 ? 49152 : name == 16 ? 132 : name == 75 ? 9 : 0;
  return 0;
}
// An address in the upper half of a page counts as the second GPU's.
int cuPointerGetAttribute(int *ordinal, int name, Handle address) {
  *ordinal = address % 4096 / 2048;
  return 0;
}

int cuDevicePrimaryCtxRetain(Handle *made, int device) { *made = 1 + device; return 0; }
int cuCtxGetCurrent(Handle *current) { *current = context; return 0; }
int cuCtxPushCurrent_v2(Handle pushed) { context = pushed; return 0; }
int cuCtxPopCurrent_v2(Handle *popped) { context = 0; return 0; }
int cuThreadExchangeStreamCaptureMode(int *mode) { return 0; }
int cuStreamCreate(Handle *stream, unsigned flags) { *stream = 99; DONE; }
int cuStreamIsCapturing(Handle stream, int *status) { *status = stream == capturing; DONE; }
int cuStreamWaitEvent(Handle stream, Event *event, unsigned flags) {
  note("%lu waits for %lu\n", stream, event->stream);
  DONE;
}
int cuEventCreate(Event **event, unsigned flags) { *event = calloc(1, sizeof(Event)); DONE; }
int cuEventRecord(Event *event, Handle stream) { event->stream = stream; DONE; }
int cuEventQuery(Event *event) { return is_busy ? 600 : 0; }
int cuEventElapsedTime(float *milliseconds, Event *start, Event *end) { *milliseconds = 1; DONE; }
NOTHING(cuEventSynchronize) NOTHING(cuEventDestroy_v2) NOTHING(cuCtxSynchronize)
NOTHING(cuStreamSynchronize) NOTHING(cuStreamDestroy_v2) NOTHING(cuModuleUnload)

int cuMemAlloc_v2(void **memory, size_t bytes) { *memory = calloc(1, bytes); DONE; }
int cuMemAllocAsync(void **memory, size_t bytes) { return cuMemAlloc_v2(memory, bytes); }
int cuMemHostAlloc(void **memory, size_t bytes) { return cuMemAlloc_v2(memory, bytes); }
int cuMemFree_v2(void *memory) { free(memory); DONE; }
int cuMemFreeAsync(void *memory) { return cuMemFree_v2(memory); }
#define COPY(name) int name(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); DONE; }
COPY(cuMemcpyHtoDAsync_v2) COPY(cuMemcpyDtoHAsync_v2) COPY(cuMemcpyDtoDAsync_v2)
#define FILL(name, T) int name(T *to, T value, size_t count) { while (count--) to[count] = value; DONE; }
FILL(cuMemsetD8Async, uint8_t) FILL(cuMemsetD16Async, uint16_t) FILL(cuMemsetD32Async, uint32_t)

int cuModuleLoadData(Handle *module, const void *code) { *module = 1; DONE; }
int cuModuleGetFunction(char **function, Handle module, const char *name) {
  *function = strdup(name);
  DONE;
}
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks) { *blocks = 3; DONE; }
// The fourth parameter is the first array's address, in a kernel with no output or local memory.
int cuLaunchKernel(char *function, int x, int y, int z, int width, int height, int depth,
                   int shared, Handle stream, Handle **parameters) {
  if (getenv("FAKE_CUDA_LOG")) {
    note("%s runs on GPU %lu, stream %lu, at %lu\n", function, context - 1, stream, *parameters[3]);
  }
  DONE;
}
