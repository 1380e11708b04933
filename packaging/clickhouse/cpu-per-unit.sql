-- CPU time in the last day, by systemd unit.
SELECT unit, sum(cpu_delta_ns) / 1e9 AS cpu_seconds, sum(exits) AS runs, uniqExact(host) AS hosts
FROM tally FINAL
WHERE time > now() - INTERVAL 1 DAY AND unit != ''
GROUP BY unit
ORDER BY cpu_seconds DESC
