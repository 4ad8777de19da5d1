-- Sets a field of a run's state. A plain HSET would bring an expired run back, for good.
return redis.call('EXISTS', KEYS[1]) == 1 and redis.call('HSETNX', KEYS[1], ARGV[1], 1) or 0
