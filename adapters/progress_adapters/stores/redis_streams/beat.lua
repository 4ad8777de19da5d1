-- Shows that a run's worker lives. A plain HSET would bring an expired run back, for good.
local state = KEYS[2]
local record, lifetime = unpack(redis.call('HMGET', state, 'record', 'lifetime'))
if not record then return end

local now = redis.call('TIME')
redis.call('HSET', state, 'heard_at', now[1] * 1000 + math.floor(now[2] / 1000))
for _, key in ipairs(lifetime and KEYS or {}) do redis.call('PEXPIRE', key, lifetime) end
