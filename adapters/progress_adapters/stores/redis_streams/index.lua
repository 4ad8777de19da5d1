-- Keeps the indexes for one run. KEYS ends with those that it enters, and then those that it leaves.
local all, ids, counters, expiring, labels = unpack(KEYS, 1, 5)
local run, task = ARGV[1], cjson.decode(ARGV[2])
local first_left = 6 + task.entered

if task.forgets then -- unless the id has been taken anew, or the run kept for longer
  if tonumber(redis.call('ZSCORE', expiring, run)) ~= task.forgets then return end
  for _, key in ipairs({all, ids, expiring}) do redis.call('ZREM', key, run) end
  redis.call('HDEL', labels, run)
end

if task.entered > 0 then
  local score = task.score or (not task.is_new and redis.call('ZSCORE', all, run))
  if not score then -- microseconds, which never repeat or go back
    local now = redis.call('TIME')
    local latest = tonumber(redis.call('HGET', counters, 'latest') or 0)
    score = string.format('%.0f', math.max(latest + 1, now[1] * 1000000 + now[2]))
    redis.call('HSET', counters, 'latest', score)
  end
  if task.is_new then redis.call('ZREM', expiring, run) end
  redis.call('ZADD', ids, 0, run)
  redis.call('ZADD', all, score, run)
  for position = 6, first_left - 1 do redis.call('ZADD', KEYS[position], score, run) end
end
for position = first_left, #KEYS do redis.call('ZREM', KEYS[position], run) end

if task.due then
  redis.call('ZADD', expiring, task.due, run)
  redis.call('HSET', labels, run, task.labels)
end
for _, number in ipairs(task.counters or {}) do redis.call('HINCRBY', counters, number, 1) end
