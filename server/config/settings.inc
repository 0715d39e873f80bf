// The one definition of each number in the server's configuration. After a change, run ./run generate, which writes
// them into config.proto and the manual. Field numbers and names never change.
// LEVEE_SETTING(field number, name, default, least, most, group, default in words, meaning)

LEVEE_SETTING(2, cpu_workers, 1, 1, kMaxWorkers, "Workers", "", "Workers of the CPU back end; 64 at most")
LEVEE_SETTING(4, lanes, kByBackend, 1, kMaxLanes, "Workers", "GPU 4; CPU one a core, up to 8", "Batches that a worker runs at once; 64 at most")
LEVEE_SETTING(5, lane_arena_mib, 512, 1, kMaxMib, "Workers", "", "Device memory of one lane. An event in the reserve has all of it")
LEVEE_SETTING(6, lane_output_mib, 96, 1, kMaxMib, "Workers", "", "Pinned host memory for the products of one lane")
LEVEE_SETTING(8, batch_kib, kByBackend, 1, 1 << 22, "Workers", "GPU 32768; CPU 2048", "A batch stops growing at this much input, at 65,536 events, or when its lane is full")
LEVEE_SETTING(9, conditions_sets, 4, 1, 64, "Workers", "", "Sets of conditions that can be live at once; 64 at most. Memory for one more is kept for replacing one")

LEVEE_SETTING(7, input_pool_mib, 256, 1, kMaxMib, "Requests", "", "Pinned memory for events that are not yet answered. One request can take half")
LEVEE_SETTING(13, response_pool_mib, 512, 1, kMaxMib, "Requests", "", "Memory for answers that are expected or unread. One answer can take all, with up to 2^32 - 1 rows in a table")
LEVEE_SETTING(28, pinned_answers_mib, 128, 0, kMaxMib, "Requests", "", "Pinned memory in which answers of a MiB or more are built without a copy. Those that do not fit are copied")
LEVEE_SETTING(26, regions, 2, 0, kMaxRegions, "Requests", "", "Regions of shared memory that callers on a Unix socket can borrow at once")
LEVEE_SETTING(27, region_mib, 128, 1, kMaxMib, "Requests", "", "The size of each region")
LEVEE_SETTING(12, max_requests, 4096, 1, 1 << 20, "Requests", "", "Requests that are admitted and not yet answered")
LEVEE_SETTING(11, max_request_events, 65536, 1, 1 << 24, "Requests", "", "Events in one request")
LEVEE_SETTING(10, max_message_mib, 64, 1, 2047, "Requests", "", "One gRPC message, in either direction. It also bounds a set of conditions loaded by a call")
LEVEE_SETTING(14, max_calls_per_connection, 128, 2, 1 << 16, "Requests", "", "More calls wait in the caller. Keep it at 8 or more: an upload over several connections takes several calls on each")
LEVEE_SETTING(15, stall_timeout_ms, 10000, 100, kDayMs, "Requests", "", "The time for sending or reading a message, with a second added for each megabyte")
LEVEE_SETTING(29, max_connection_age_ms, 0, 100, kDayMs, "Requests", "0, for never", "100 to a day. A TCP connection this old, give or take a tenth, ends once its calls are answered. Its caller connects again, and so finds new servers")

LEVEE_SETTING(16, batch_timeout_ms, kByBackend, 100, kDayMs, "Faults and captures", "GPU 800; CPU 30000", "A worker that takes longer over one batch is replaced. Raise it on a shared GPU, or under a profiler")
LEVEE_SETTING(18, start_timeout_ms, 60000, 100, kDayMs, "Faults and captures", "", "The time for a worker to come up")
LEVEE_SETTING(19, retire_after_faults, 5, 2, 1000000, "Faults and captures", "", "So many faults within `retire_window_ms`, for which no event is to blame, retire a worker")
LEVEE_SETTING(21, quarantine_ms, 600000, 0, 30 * kDayMs, "Faults and captures", "", "For how long an event that brought down a worker is failed without being run")
LEVEE_SETTING(22, grace_ms, 10000, 0, kDayMs, "Faults and captures", "", "The time for answering what was accepted, after SIGTERM")
LEVEE_SETTING(23, capture_quota_mib, 1024, 1, kMaxMib, "Faults and captures", "", "Disk for captures and their conditions")
LEVEE_SETTING(24, captures_per_hour, 6, 1, 1000000, "Faults and captures", "", "Captures for each kind of error and location")

LEVEE_SETTING(17, heartbeat_timeout_ms, 700, 100, kDayMs, "Advanced", "", "A worker that does not answer a ping in this time is replaced")
LEVEE_SETTING(20, retire_window_ms, 600000, 1, 30 * kDayMs, "Advanced", "", "The time over which faults count towards `retire_after_faults`")
LEVEE_SETTING(25, spin_us, kByBackend, 0, 100000, "Advanced", "GPU with 8 cores or more 1000; else 0", "The three threads that serve a lone caller of small requests poll this long before they sleep")
