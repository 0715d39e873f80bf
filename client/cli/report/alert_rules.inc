// Generated from deploy/prometheus/alerts.yml.
constexpr auto kRules = std::to_array<AlertRule>({
    {"LeveeUnitErrorBurst", "Detector", 0.01, 5min, 2min},
    {"LeveeEventsDamaged", "Detector", 0.05, 5min, 5min},
    {"LeveeWorkerRestarts", "GPU", 0, 10min, 0min},
    {"LeveeWorkerRetired", "GPU", {}, 0min, 0min},
    {"LeveeServerNotReady", "GPU", {}, 0min, 2min},
    {"LeveeRefusals", "Load", 0.01, 5min, 2min},
    {"LeveeQueueing", "Load", 0.1, 5min, 5min},
    {"LeveeServerDown", "Network", {}, 0min, 2min},
    {"LeveeCallersStall", "Network", 2, 10min, 0min},
    {"LeveeNoServerReady", "Service", {}, 0min, 1min},
    {"LeveeServerRestarts", "Service", 2, 30min, 0min},
    {"LeveeBufferNearLimit", "Service", 0.9, 0min, 0min},
    {"LeveeWrongRequests", "Service", 0, 5min, 10min},
    {"LeveeConditionsDiffer", "Service", 1, 0min, 5min},
});
// So few errors are no burst, however few the events.
constexpr double kFewErrors = 10;
// End of the generated part.
