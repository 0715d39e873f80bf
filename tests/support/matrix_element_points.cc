#include "tests/support/matrix_element_points.h"

#include <cmath>

#include "client/simulate/phase_space.h"
#include "kernels/matrix_element/model/process_line.h"
#include "kernels/matrix_element/pipeline.h"

namespace levee::testing {

namespace me = matrix_element;

std::vector<PhasePoint> RandomPoints(const std::string& process, size_t count, double energy) {
  const me::PhaseSpace space(me::ParseProcess(process), me::ReadParamCard(me::kCardFile, me::BuiltInCard()), energy);
  Random random(1);
  std::vector<PhasePoint> points(count);
  for (PhasePoint& point : points) {
    point = space.Next(random);
    point.insert(point.begin(), 0.1 + 0.04 * random.Uniform());
  }
  return points;
}

PhasePoint WithIds(const PhasePoint& point, const std::vector<int>& ids) {
  PhasePoint event{point.at(0)};
  for (size_t i = 1; i < point.size(); ++i) {
    if (i % 4 == 1) event.push_back(ids.at(i / 4));
    event.push_back(point[i]);
  }
  return event;
}

std::vector<Bytes> EventsOf(const std::vector<PhasePoint>& points) {
  std::vector<Bytes> events;
  events.reserve(points.size());
  for (const PhasePoint& point : points) events.push_back(BytesOf(point));
  return events;
}

std::string CardWith(const std::string& text, const std::string& replacement) {
  std::string card(me::BuiltInCard());
  return card.replace(card.find(text), text.size(), replacement);
}

MatrixElements::MatrixElements(Device& device, std::string_view card)
    : runner_(device, me::ThePipeline(),
              me::ThePipeline().CompileConditions({{std::string(me::kCardFile), std::string(card)}})) {}

std::vector<EventResult> MatrixElements::Run(const std::string& process, const std::vector<PhasePoint>& points,
                                             Options options, std::optional<uint8_t> poison) {
  options["process"] = process;
  return runner_.Run(runner_.NewTask(std::move(options)), EventsOf(points), poison);
}

std::vector<double> MatrixElements::Values(const std::string& process, const std::vector<PhasePoint>& points,
                                           Options options) {
  std::vector<double> values;
  for (const EventResult& result : Run(process, points, std::move(options))) {
    const std::vector<double> column = result.Column<double>("matrix_elements.me2");
    values.push_back(column.empty() ? NAN : column[0]);
  }
  return values;
}

}  // namespace levee::testing
