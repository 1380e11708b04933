-- Commands that failed in the last hour, and not in the week before.
SELECT comm, unit, sum(failures) AS times, uniqExact(host) AS hosts, min(time) AS first, anyIf(argv, type = 'exit') AS example
FROM tally FINAL
WHERE time > now() - INTERVAL 1 WEEK AND failures > 0
GROUP BY comm, unit
HAVING first > now() - INTERVAL 1 HOUR
ORDER BY times DESC
