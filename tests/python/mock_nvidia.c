// Stands in for libcuda and for NVML, on a host with two GPUs of which CUDA sees only the second.
// While a file named "hang", "lost" or "mig" is in $MOCK_NVIDIA_DIR, NVML hangs, fails, or gives only the power.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kNotSupported = 3, kNotFound = 6, kLost = 15 };

struct Gpu {
  const char* uuid;
  unsigned percent, milliwatts;
  unsigned long long used;
};

static struct Gpu gpus[] = {{"GPU-00000000-0000-0000-0000-000000000000", 99, 1000, 1},
                            {"GPU-f0e1d2c3-b4a5-9687-7869-5a4b3c2d1e0f", 7, 123500, 3000000000}};

static int Is(const char* state) {
  char path[4096];
  snprintf(path, sizeof(path), "%s/%s", getenv("MOCK_NVIDIA_DIR"), state);
  return access(path, F_OK) == 0;
}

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
