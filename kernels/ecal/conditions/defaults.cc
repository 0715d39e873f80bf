#include "kernels/ecal/conditions/defaults.h"

namespace levee::ecal {
namespace {

// A covariance is symmetric, so only its lower triangle is written out, row by row.
using CovarianceTriangle = std::array<float, kTemplateSamples*(kTemplateSamples + 1) / 2>;

constexpr auto Symmetric(const CovarianceTriangle& triangle) {
  CovarianceMatrix matrix{};
  for (int row = 0; row < kTemplateSamples; ++row) {
    for (int column = 0; column <= row; ++column) {
      const float value = triangle[row * (row + 1) / 2 + column];
      matrix[row * kTemplateSamples + column] = matrix[column * kTemplateSamples + row] = value;
    }
  }
  return matrix;
}

constexpr CrystalConstants Crystal(std::array<float, kTemplateSamples> pulse, std::array<float, kGains> rms) {
  return {.pulse = pulse,
          .pedestal = {200, 200, 200},
          .rms = rms,
          .gain_12_over_6 = 2,
          .gain_6_over_1 = 6,
          .intercalibration = 1,
          .laser = 1,
          .time_calibration_ns = 0,
          .status = 0};
}

constexpr CovarianceTriangle kBarrelCovariance{
    3.001e-06F,  1.233e-05F,  6.154e-05F,  0,           0,           0,          -4.416e-06F, -2.2e-05F,   0,
    8.319e-06F,  -4.571e-06F, -2.309e-05F, 0,           8.545e-06F,  9.182e-06F, -3.614e-06F, -1.838e-05F, 0,
    6.792e-06F,  7.219e-06F,  6.016e-06F,  -2.636e-06F, -1.373e-05F, 0,          5.059e-06F,  5.388e-06F,  4.437e-06F,
    3.602e-06F,  -1.286e-06F, -7.334e-06F, 0,           2.678e-06F,  2.853e-06F, 2.385e-06F,  1.917e-06F,  1.375e-06F,
    -8.41e-07F,  -5.088e-06F, 0,           1.816e-06F,  1.944e-06F,  1.636e-06F, 1.322e-06F,  9.1e-07F,    9.115e-07F,
    -5.296e-07F, -3.745e-06F, 0,           1.223e-06F,  1.324e-06F,  1.118e-06F, 9.079e-07F,  6.455e-07F,  6.062e-07F,
    7.217e-07F,  0,           -2.428e-06F, 0,           8.245e-07F,  9.083e-07F, 7.754e-07F,  6.529e-07F,  4.693e-07F,
    4.436e-07F,  4.862e-07F,  6.509e-07F,  0,           0,           0,          5.589e-07F,  6.335e-07F,  5.556e-07F,
    4.752e-07F,  3.657e-07F,  3.422e-07F,  3.768e-07F,  4.418e-07F,  6.142e-07F};

constexpr Subdetector kBarrel{
    .constants = {.noise_correlation =
                      {{{1, 0.71073F, 0.55721F, 0.46089F, 0.40449F, 0.35931F, 0.33924F, 0.32439F, 0.31581F, 0.30481F},
                        {1, 0.70946F, 0.58021F, 0.49846F, 0.45006F, 0.41366F, 0.39699F, 0.38478F, 0.37847F, 0.37055F},
                        {1, 0.73354F, 0.64442F, 0.58851F, 0.55425F, 0.53082F, 0.51916F, 0.51097F, 0.50732F, 0.50409F}}},
                  .adc_to_gev = 0.035F,
                  .time_offset_ns = 0,
                  .time_bias_points = 71,
                  .time_bias_amplitude = {7.9F,    8.9F,    10,      11.2F,   12.5F,   14.1F,   15.8F,   17.7F,
                                          19.9F,   22.3F,   25,      28.1F,   31.5F,   35.3F,   39.7F,   44.5F,
                                          49.9F,   56,      62.8F,   70.5F,   79.1F,   88.8F,   99.6F,   111.7F,
                                          125.4F,  140.7F,  157.9F,  177.1F,  198.7F,  223,     250.2F,  280.7F,
                                          315,     353.4F,  396.5F,  444.9F,  499.2F,  560.1F,  628.4F,  705.1F,
                                          791.1F,  887.7F,  996,     1117.5F, 1253.9F, 1406.8F, 1578.5F, 1771.1F,
                                          1987.2F, 2229.7F, 2501.8F, 2807,    3149.5F, 3533.8F, 3895.9F, 3896,
                                          4311.8F, 4837.9F, 5428.2F, 6090.6F, 6833.7F, 7667.5F, 8603.1F, 9652.9F,
                                          10830,   12152,   13635,   15298,   17165,   19260,   21610},
                  .time_bias_shift_ns = {-1.77F,  -1.77F,  -1.77F,  -1.77F,  -1.666F, -1.43F,  -1.233F, -1.012F,
                                         -0.866F, -0.736F, -0.64F,  -0.561F, -0.505F, -0.452F, -0.405F, -0.363F,
                                         -0.335F, -0.305F, -0.279F, -0.26F,  -0.239F, -0.22F,  -0.204F, -0.191F,
                                         -0.186F, -0.177F, -0.158F, -0.137F, -0.126F, -0.115F, -0.104F, -0.096F,
                                         -0.085F, -0.064F, -0.056F, -0.036F, -0.02F,  -0.006F, -0.02F,  -0.009F,
                                         -0.02F,  0.005F,  0.053F,  0.076F,  0.093F,  0.137F,  0.143F,  0.171F,
                                         0.222F,  0.229F,  0.271F,  0.298F,  0.312F,  0.307F,  0.254F,  -0.997F,
                                         -0.859F, -0.819F, -0.775F, -0.589F, -0.428F, -0.288F, -0.434F, -0.277F,
                                         -0.21F,  -0.179F, -0.134F, 0.362F,  0.152F,  -0.282F, -0.382F}},
    .crystal = Crystal({0.0113979F, 0.758151F, 1, 0.887744F, 0.673548F, 0.474332F, 0.319561F, 0.215144F, 0.147464F,
                        0.101087F, 0.0693181F, 0.0475044F},
                       {1.1F, 0.9F, 0.62F}),
    .pulse_covariance = Symmetric(kBarrelCovariance)};

constexpr CovarianceTriangle kEndcapCovariance{
    3.941e-05F,  3.333e-05F,  2.862e-05F,  0,           0,           0,          -1.449e-05F, -1.244e-05F, 0,
    5.84e-06F,   -1.661e-05F, -1.431e-05F, 0,           6.649e-06F,  7.966e-06F, -1.424e-05F, -1.233e-05F, 0,
    5.72e-06F,   6.898e-06F,  6.341e-06F,  -1.183e-05F, -1.032e-05F, 0,          4.812e-06F,  5.794e-06F,  5.347e-06F,
    4.854e-06F,  -6.842e-06F, -5.883e-06F, 0,           2.708e-06F,  3.157e-06F, 2.859e-06F,  2.628e-06F,  1.863e-06F,
    -4.915e-06F, -4.154e-06F, 0,           1.869e-06F,  2.184e-06F,  1.991e-06F, 1.809e-06F,  1.296e-06F,  1.217e-06F,
    -3.411e-06F, -2.902e-06F, 0,           1.33e-06F,   1.567e-06F,  1.431e-06F, 1.289e-06F,  8.882e-07F,  8.669e-07F,
    9.522e-07F,  0,           -2.128e-06F, 0,           9.186e-07F,  1.084e-06F, 9.839e-07F,  9.02e-07F,   6.108e-07F,
    5.751e-07F,  6.717e-07F,  7.911e-07F,  0,           0,           0,          6.446e-07F,  7.575e-07F,  6.886e-07F,
    6.146e-07F,  4.283e-07F,  3.882e-07F,  4.293e-07F,  5.493e-07F,  7.027e-07F};

constexpr Subdetector kEndcap{
    .constants = {.noise_correlation =
                      {{{1, 0.71373F, 0.44825F, 0.30152F, 0.21609F, 0.14786F, 0.11772F, 0.10165F, 0.09465F, 0.08098F},
                        {1, 0.71217F, 0.47464F, 0.34056F, 0.26282F, 0.20287F, 0.17734F, 0.16256F, 0.15618F, 0.14443F},
                        {1, 0.72698F, 0.62048F, 0.55691F, 0.51848F, 0.49147F, 0.47813F, 0.47007F, 0.46621F, 0.46265F}}},
                  .adc_to_gev = 0.06F,
                  .time_offset_ns = 0,
                  .time_bias_points = 58,
                  .time_bias_amplitude = {15.7F,   17.6F,   19.7F,   22.1F,   24.8F,   27.9F,   31.3F,   35.1F,
                                          39.4F,   44.2F,   49.6F,   55.6F,   62.4F,   70,      78.6F,   88.1F,
                                          98.9F,   111,     124.5F,  139.7F,  156.7F,  175.9F,  197.3F,  221.4F,
                                          248.4F,  278.7F,  312.7F,  350.9F,  393.7F,  441.7F,  495.6F,  556.1F,
                                          624,     700.1F,  785.5F,  881.4F,  988.9F,  1109.6F, 1245,    1396.9F,
                                          1567.3F, 1758.6F, 1973.1F, 2213.9F, 2484,    2787.1F, 3127.2F, 3508.8F,
                                          3936.9F, 4417.3F, 4956.3F, 5561.1F, 6239.6F, 7001,    7522.8F, 8440.7F,
                                          9470.6F, 10626},
                  .time_bias_shift_ns = {-0.896F, -0.896F, -0.896F, -0.896F, -0.563F, -0.392F, -0.287F, -0.203F,
                                         -0.135F, -0.1F,   -0.068F, -0.05F,  -0.06F,  -0.052F, -0.055F, -0.05F,
                                         -0.052F, -0.056F, -0.055F, -0.056F, -0.048F, -0.037F, -0.038F, -0.037F,
                                         -0.025F, -0.026F, -0.024F, -0.013F, -0.003F, 0.005F,  0.02F,   0.026F,
                                         0.008F,  0.007F,  -0.006F, 0.024F,  0.045F,  0.062F,  0.085F,  0.088F,
                                         0.111F,  0.139F,  0.156F,  0.176F,  0.21F,   0.242F,  0.267F,  0.301F,
                                         0.318F,  0.278F,  0.287F,  0.218F,  0.305F,  0.245F,  0.184F,  -0.159F,
                                         -0.095F, 0.037F}},
    .crystal = Crystal({0.116442F, 0.756246F, 1, 0.897182F, 0.686831F, 0.491506F, 0.344111F, 0.245731F, 0.174115F,
                        0.123361F, 0.0874288F, 0.061957F},
                       {2.5F, 2, 1.4F}),
    .pulse_covariance = Symmetric(kEndcapCovariance)};

}  // namespace

PulseCovariance<float> LowerTriangleOf(const CovarianceMatrix& matrix) {
  PulseCovariance<float> covariance{};
  for (int row = 0; row < kTemplateSamples; ++row) {
    for (int column = 0; column <= row; ++column)
      covariance.lower[PulseCovariance<float>::Place(row, column)] = matrix[row * kTemplateSamples + column];
  }
  return covariance;
}

Subdetectors DefaultSubdetectors() { return {kBarrel, kEndcap}; }

}  // namespace levee::ecal
