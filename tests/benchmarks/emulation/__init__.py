"""Real graphs on a real scheduler with hundreds of worker threads, whose tasks sleep.

Each call runs twice. In the *rehearsal*, one task of each kind is computed and timed here, and the
others share its result, which is right because the input repeats. In the *performance*, the same
graphs run on the cluster, each task sleeps for its kind's time, and the client is handed the
rehearsal's results. docs/performance.md says what that leaves out.
"""
