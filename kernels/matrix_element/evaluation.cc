#include "kernels/matrix_element/evaluation.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <map>
#include <set>
#include <stdexcept>

#include "kernels/matrix_element/evaluate/interpret.h"
#include "kernels/matrix_element/planner_thread.h"

namespace levee::matrix_element {
namespace {

// Each event needs these bytes for its value, its offset, a share in the count of its tile, its key and its place in a
// group.
constexpr size_t kBookkeepingBytes = sizeof(double) + sizeof(uint32_t) + 1 + sizeof(EventKey) + sizeof(Member);
// Beyond that, an event pays for the tables and values of the recursion, by its cost. This keeps a batch of slow points
// short, since a batch ends when its lane's memory is full.
constexpr uint64_t kTermsPerByte = 32;
constexpr uint64_t kLeastBytes = 384, kMostBytes = 1 << 20;
// An event with ids pays by its number of particles, for the dearest process that is usual with as many.
constexpr std::array<uint64_t, kMaxParticles + 1> kBytesByParticles{
    0, 0, 0, 384, 384, 1 << 10, 8 << 10, 64 << 10, 256 << 10, 256 << 10, 256 << 10};

// These were tuned on an H100, which this many blocks of the interpreter fill.
constexpr size_t kMaxInterpreterBlocks = 396;
constexpr size_t kValueBytesOfBlock = 512 << 10;
constexpr size_t kCpuChunkPoints = 256;  // The tables of this many points stay in a core's cache.
constexpr size_t kWidestPack = 8;
// The interpreter shows a sign of life after this many terms, which take about a second of a core, and some tens of
// milliseconds of a GPU.
constexpr uint64_t kTermsPerLaunch = 1'500'000'000;

uint64_t BytesOfRecursion(int64_t particles, const TaskModel& model) {
  return model.process() ? std::clamp(model.process_cost() / kTermsPerByte, kLeastBytes, kMostBytes)
                         : kBytesByParticles.at(particles);
}

// A group is the events of a batch that have one plan, or one refusal.
struct Group {
  ErrorRecord refusal;
  Process process;
  std::vector<Member> members;
};

Member MemberOf(const MatchedProcess& matched) {
  uint64_t particles = 0;
  for (size_t leg = 0; leg < matched.particle_of_leg.size(); ++leg)
    particles |= static_cast<uint64_t>(matched.particle_of_leg[leg]) << (4 * leg);
  return {0, particles};
}

class Evaluation {
 public:
  Evaluation(const Task& task, Batch& batch, const PointBatch& points)
      : task_(task), shared_model_(TaskModel::Of(task)), batch_(batch), points_(points), stream_(batch.stream()) {}

  void Run() {
    const std::vector<EventKey> keys = model_.process() ? std::vector<EventKey>() : FetchKeys();
    const std::map<std::string, Group> groups = Prepare(keys);
    if (const std::optional<EventProcess>& process = model_.process()) {
      return Evaluate(process->refusal, process->matched.process,
                      {.points = static_cast<uint32_t>(points_.events.size()), .common = MemberOf(process->matched)});
    }
    for (const auto& [name, group] : groups) {
      const size_t mark = batch_.ScratchMark();
      Evaluate(group.refusal, group.process,
               {.points = static_cast<uint32_t>(group.members.size()), .members = Upload<Member>(group.members)});
      batch_.ReuseScratch(mark);
    }
  }

 private:
  // The source is not pinned, so a GPU's runtime has read it when this returns.
  template <class T>
  Span<const T> Upload(std::span<const T> source) const {
    if (stream_.backend() == Backend::kCpu) return {source.data(), source.size()};
    const Span<T> copy = batch_.Scratch<T>(source.size());
    stream_.Copy(copy.data(), source.data(), source.size_bytes());
    return copy;
  }

  // Only the device has the events, so the host gets their keys from there.
  std::vector<EventKey> FetchKeys() const {
    if (points_.events.size() > kMaxEventsWithIds) throw std::length_error("a batch has too many events with ids");
    std::vector<EventKey> keys(points_.events.size());
    const Span<EventKey> on_device = batch_.Scratch<EventKey>(keys.size());
    LaunchStrided(stream_, CeilDiv(keys.size(), IdentifyEvents::kThreads), IdentifyEvents{points_, on_device});
    stream_.Copy(keys.data(), on_device.data(), keys.size() * sizeof(EventKey));
    stream_.Wait();
    return keys;
  }

  // Groups the events. If the batch may be deferred, this also sees to it that all plans are in the cache, so that
  // nothing is evaluated in vain.
  std::map<std::string, Group> Prepare(const std::vector<EventKey>& keys) const try {
    if (!task_.may_defer) return FindGroups(keys, nullptr);
    PlanningBudget budget;
    const auto plan = [&](const ErrorRecord& refusal, const Process& process) {
      if (refusal.kind == ErrorKind{}) PlanOf(process, model_.spectrum(), stream_.backend(), &budget);
    };
    if (const std::optional<EventProcess>& process = model_.process()) plan(process->refusal, process->matched.process);
    std::map<std::string, Group> groups = FindGroups(keys, &budget);
    for (const auto& [name, group] : groups) plan(group.refusal, group.process);
    return groups;
  } catch (const BatchDeferred&) {
    std::set<EventKey> distinct(keys.begin(), keys.end());
    std::erase_if(distinct, [](const EventKey& key) { return key.ids == 0; });
    PlanInBackground(shared_model_, {distinct.begin(), distinct.end()}, stream_.backend());
    throw;
  }

  std::map<std::string, Group> FindGroups(const std::vector<EventKey>& keys, PlanningBudget* budget) const {
    std::map<std::string, Group> groups;
    std::map<EventKey, std::pair<Group*, Member>> known;
    for (size_t event = 0; event < keys.size(); ++event) {
      if (keys[event].ids == 0) continue;
      const auto [entry, fresh] = known.try_emplace(keys[event]);
      if (fresh) {
        const auto [refusal, matched] = model_.ProcessOf(keys[event], budget);
        const std::string name = refusal.kind == ErrorKind{}
                                     ? matched.process.production.Key()
                                     : std::to_string(static_cast<int>(refusal.kind)) + " " +
                                           std::to_string(refusal.parameter) + " " + std::to_string(refusal.value);
        entry->second = {&groups.try_emplace(name, Group{refusal, matched.process}).first->second, MemberOf(matched)};
        NoteProgress();
      }
      entry->second.first->members.emplace_back(entry->second.second).event = event;
    }
    return groups;
  }

  // Planning many new processes, or interpreting large ones, can take longer than a server allows for a batch that
  // shows no sign of life.
  void NoteProgress() const {
    constexpr std::chrono::milliseconds kInterval(20);
    const auto now = std::chrono::steady_clock::now();
    if (!task_.note_progress || now < last_progress_ + kInterval) return;
    last_progress_ = now;
    task_.note_progress();
  }

  void Evaluate(ErrorRecord refusal, const Process& process, Chunk all) const {
    std::shared_ptr<const PlannedProcess> planned;
    if (refusal.kind == ErrorKind{}) {
      planned = PlanOf(process, model_.spectrum(), stream_.backend());
      NoteProgress();
      if (!planned->layout) refusal.kind = MatrixElementError::kProcessTooLarge;
    }
    if (refusal.kind != ErrorKind{}) return Finish({.batch = points_, .chunk = all, .refusal = refusal});

    all.legs = static_cast<int>(planned->leg_ids.size());
    const size_t bytes = WorkspaceFor(all.legs) + all.points * BytesOfRecursion(all.legs, model_);
    const CompiledPlan* compiled =
        model_.may_compile() && planned->compilation ? planned->compilation->Use(stream_, all.points) : nullptr;
    if (compiled != nullptr) return RunCompiled(*planned, *compiled, all, bytes);
    RunInterpreter(*planned, all, bytes);
  }

  void RunCompiled(const PlannedProcess& planned, const CompiledPlan& compiled, const Chunk& all, size_t bytes) const {
    const PtxKernels& kernels = compiled.kernels;
    const size_t capacity =
        CapacityOf(all, InputColumns(all.legs) + OutputColumns(kernels.outer) + kernels.table_columns, bytes);
    double* const table = batch_.Scratch<double>(PointTable::SizeFor(capacity, kernels.table_columns)).data();
    ForEachChunk(planned, all, capacity, kernels.outer, [&](uint32_t points, PointTable input, PointTable output) {
      compiled.Launch(stream_, model_.card(), points, input, output, table);
    });
  }

  void RunInterpreter(const PlannedProcess& planned, const Chunk& all, size_t bytes) const {
    std::vector<double> weights;
    for (const auto& [factor, constant] : planned.weights) weights.push_back(factor * ValueOf(constant, model_.card()));
    Interpret kernel{planned.layout->At(Upload(planned.layout->bytes()).data()), Upload<double>(weights).data()};
    const uint32_t columns = InputColumns(all.legs) + OutputColumns(kernel.program.outer);
    const bool on_cpu = stream_.backend() == Backend::kCpu;
    const size_t fewest = on_cpu ? kWidestPack : kMaxInterpreterBlocks;  // Fewer points than these take no less time.
    const size_t most = RoundUp(kTermsPerLaunch / planned.term_evaluations + 1, fewest);
    size_t capacity = std::min({size_t{all.points}, kCpuChunkPoints, most}), blocks = 1;
    if (!on_cpu) {
      bytes -= planned.layout->bytes().size() + weights.size() * sizeof(double);
      const size_t point_bytes = kernel.program.slots * 2 * sizeof(Complex<double>);
      capacity = std::min(most, CapacityOf(all, columns, std::min(bytes / 2, bytes - point_bytes)));
      bytes -= PointTable::SizeFor(capacity, columns) * sizeof(double);
      // A block takes several points only if there are enough for all blocks.
      const size_t most_blocks = IsGpu(stream_.backend()) ? kMaxInterpreterBlocks : 2;
      const size_t per_block =
          std::min({kValueBytesOfBlock / point_bytes, std::min(capacity, bytes / point_bytes) / most_blocks,
                    size_t{PointTable::kTile}});
      kernel.point_bits = std::bit_width(per_block | 1) - 1;
      blocks = std::min(most_blocks, std::min(capacity, bytes / point_bytes));
      kernel.values = batch_.Scratch<Complex<double>>((blocks << kernel.point_bits) * 2 * kernel.program.slots).data();
    }
    // Where even the fewest points take too long for one launch, several launches share out their spins.
    const uint32_t combinations = kernel.program.outer.states;
    const uint64_t launches = on_cpu ? 1 : CeilDiv(fewest * planned.term_evaluations, kTermsPerLaunch);
    const auto stride = static_cast<uint32_t>(CeilDiv(uint64_t{combinations}, launches));
    const auto interpret = [&](uint32_t points, PointTable input, PointTable output) {
      kernel.points = points;
      kernel.input = input;
      kernel.output = output;
      for (uint32_t first = 0; first < combinations; first += stride) {
        kernel.first_combination = first;
        kernel.end_combination = std::min(first + stride, combinations);
        Launch(stream_, std::min<size_t>(blocks, CeilDiv(points, 1U << kernel.point_bits)), kernel);
        NoteTerms(std::max<uint64_t>(points, fewest) * planned.term_evaluations * stride / combinations);
      }
    };
    ForEachChunk(planned, all, capacity, kernel.program.outer, interpret);
  }

  // Counts the terms of a launch. When enough are queued, it waits for them, so that the progress that it notes is
  // real.
  void NoteTerms(uint64_t terms) const {
    queued_terms_ += terms;
    if (queued_terms_ < kTermsPerLaunch) return;
    queued_terms_ = 0;
    stream_.Wait();
    if (task_.note_progress) task_.note_progress();
  }

  // Returns how many points have room in tables of this many columns.
  static size_t CapacityOf(const Chunk& all, size_t columns, size_t bytes) {
    return std::min<size_t>(
        all.points, std::max<size_t>(bytes / (columns * sizeof(double)) / PointTable::kTile, 1) * PointTable::kTile);
  }

  // Loads the points, at most `capacity` at a time, has `compute` fill their output, and finishes them.
  template <class Compute>
  void ForEachChunk(const PlannedProcess& planned, const Chunk& all, size_t capacity, const OuterSpins& outer,
                    Compute compute) const {
    const auto table = [&](uint32_t columns) {
      return PointTable{batch_.Scratch<double>(PointTable::SizeFor(capacity, columns)).data(), columns};
    };
    const PointTable input = table(InputColumns(all.legs)), output = table(OutputColumns(outer));
    std::array<double, kMaxParticles> masses{};
    std::ranges::transform(planned.leg_ids, masses.begin(), [this](int id) { return model_.card().MassOf(id); });
    const PointOptions& options = model_.point_options();
    for (size_t first = 0; first < all.points; first += capacity) {
      const Chunk chunk{static_cast<uint32_t>(std::min(capacity, all.points - first)), all.legs, all.members.Sub(first),
                        first, all.common};
      const size_t blocks = CeilDiv(chunk.points, LoadPoints<false>::kThreads);
      if (options.rescale || options.in_rest_frame) {
        LaunchStrided(stream_, blocks,
                      LoadPoints<true>{points_, chunk, options, masses, planned.has_strong_vertex, input});
      } else {
        LaunchStrided(stream_, blocks,
                      LoadPoints<false>{points_, chunk, options, masses, planned.has_strong_vertex, input});
      }
      compute(chunk.points, input, output);
      Finish({points_, chunk, {}, outer, output});
    }
  }

  void Finish(const FinishPoints& kernel) const {
    LaunchStrided(stream_, CeilDiv(kernel.chunk.points, FinishPoints::kThreads), kernel);
  }

  const Task& task_;
  const std::shared_ptr<const TaskModel> shared_model_;
  const TaskModel& model_ = *shared_model_;
  Batch& batch_;
  const PointBatch& points_;
  Stream& stream_;
  mutable uint64_t queued_terms_ = 0;
  mutable std::chrono::steady_clock::time_point last_progress_ = std::chrono::steady_clock::now();
};

int64_t ParticlesOf(uint64_t event_bytes, const TaskModel& model) {
  return model.process() ? std::ssize(model.process()->matched.particle_of_leg) : ParticlesIn(event_bytes);
}

}  // namespace

bool IsSlowEvent(uint64_t event_bytes, const TaskModel& model) {
  const int64_t particles = ParticlesOf(event_bytes, model);
  return particles >= kFewestParticles && particles <= kMaxParticles &&
         BytesOfRecursion(particles, model) * kTermsPerByte >= kSlowProcessCost;
}

EventNeeds NeedsOfEvent(uint64_t event_bytes, const TaskModel& model) {
  const int64_t particles = ParticlesOf(event_bytes, model);
  if (particles < kFewestParticles || particles > kMaxParticles) return {kBookkeepingBytes, {1}};
  return {
      kBookkeepingBytes + BytesOfRecursion(particles, model) + WorkspaceFor(particles), {1}, WorkspaceFor(particles)};
}

void Evaluate(const Task& task, Batch& batch, const PointBatch& points) {
  OpenCompiler(batch.stream());
  Evaluation(task, batch, points).Run();
}

}  // namespace levee::matrix_element
