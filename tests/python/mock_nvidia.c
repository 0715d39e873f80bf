// Stands in for libcuda and for NVML, on a host with two GPUs of which CUDA sees only the second.
// While a file named "hang", "lost" or "mig" is in $MOCK_NVIDIA_DIR, NVML hangs, fails, or gives only the power.
// Each line of the file "xids" there is an Xid, which NVML passes on to a process that was waiting when it was added.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kNotSupported = 3, kNotFound = 6, kTimeout = 10, kLost = 15 };

struct Gpu {
  const char* uuid;
  unsigned percent, milliwatts;
  unsigned long long used;
};

static struct Gpu gpus[] = {{"GPU-00000000-0000-0000-0000-000000000000", 99, 1000, 1},
                            {"GPU-f0e1d2c3-b4a5-9687-7869-5a4b3c2d1e0f", 7, 123500, 3000000000}};

static const char* PathOf(const char* name) {
  static _Thread_local char path[4096];
  snprintf(path, sizeof(path), "%s/%s", getenv("MOCK_NVIDIA_DIR"), name);
  return path;
}

static int Is(const char* state) { return access(PathOf(state), F_OK) == 0; }

static int Outcome(int under_mig) {
  while (Is("hang")) usleep(10000);
  return Is("lost") ? kLost : Is("mig") ? under_mig : 0;
}

int cuCtxGetDevice(int* device) {
  *device = 0;
  return 0;
}

int cuDeviceGetUuid(unsigned char* uuid, int device) {
  for (int i = 0; i < 16; ++i) uuid[i] = 0xf0 - 15 * i;
  return device;
}

int nvmlInit_v2(void) { return 0; }
int nvmlShutdown(void) { return 0; }
const char* nvmlErrorString(int error) { return error == kLost ? "GPU is lost" : "Another error"; }

int nvmlDeviceGetHandleByUUID(const char* uuid, struct Gpu** gpu) {
  for (*gpu = gpus; *gpu < gpus + 2; ++*gpu) {
    if (strcmp((*gpu)->uuid, uuid) == 0) return 0;
  }
  return kNotFound;
}

int nvmlDeviceGetUtilizationRates(struct Gpu* gpu, unsigned* gpu_and_memory) {
  gpu_and_memory[0] = gpu->percent;
  gpu_and_memory[1] = 50;
  return Outcome(kNotSupported);
}

int nvmlDeviceGetMemoryInfo(struct Gpu* gpu, unsigned long long* total_free_used) {
  total_free_used[0] = 80000000000;
  total_free_used[1] = total_free_used[0] - gpu->used;
  total_free_used[2] = gpu->used;
  return Outcome(kNotSupported);
}

int nvmlDeviceGetPowerUsage(struct Gpu* gpu, unsigned* milliwatts) {
  *milliwatts = gpu->milliwatts;
  return Outcome(0);
}

int nvmlDeviceGetEnforcedPowerLimit(struct Gpu* gpu, unsigned* milliwatts) {
  *milliwatts = 700000;
  return Outcome(0);
}

int nvmlEventSetCreate(FILE** set) { return (*set = fopen(PathOf("xids"), "r")) ? 0 : kNotSupported; }
int nvmlEventSetFree(FILE* set) { return fclose(set); }

// The file "waiting" tells a test that Xids are now seen.
int nvmlDeviceRegisterEvents(struct Gpu* gpu, unsigned long long types, FILE* set) {
  fseek(set, 0, SEEK_END);
  return gpu == &gpus[1] && types == 8 ? fclose(fopen(PathOf("waiting"), "w")) : kNotSupported;
}

int nvmlEventSetWait_v2(FILE* set, unsigned long long* device_type_xid, unsigned milliseconds) {
  for (; milliseconds > 0; --milliseconds, usleep(1000)) {
    if (Is("lost")) return kLost;
    clearerr(set);
    if (fscanf(set, "%llu", &device_type_xid[2]) == 1) return 0;
  }
  return kTimeout;
}
