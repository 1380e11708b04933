-- The last day's out-of-memory kills, newest first.
SELECT time, host, comm, unit, container_id, peak_rss_bytes, oom_killed + oom_kills AS kills
FROM tally FINAL
WHERE time > now() - INTERVAL 1 DAY AND kills > 0
ORDER BY time DESC
