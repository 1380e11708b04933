-- CPU time in the last day, by Kubernetes pod and hour.
SELECT pod_uid, toStartOfHour(time) AS hour, sum(cpu_delta_ns) / 1e9 AS cpu_seconds
FROM tally FINAL
WHERE time > now() - INTERVAL 1 DAY AND pod_uid != ''
GROUP BY pod_uid, hour
ORDER BY pod_uid, hour
