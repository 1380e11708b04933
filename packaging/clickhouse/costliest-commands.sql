-- The commands that used most CPU in the last day, services and short jobs alike.
SELECT comm, sum(exits) AS runs, sum(cpu_delta_ns) / 1e9 AS cpu_seconds, max(peak_rss_bytes) AS peak_bytes
FROM tally FINAL
WHERE time > now() - INTERVAL 1 DAY AND cpu_delta_ns IS NOT NULL
GROUP BY comm
ORDER BY cpu_seconds DESC
LIMIT 20
