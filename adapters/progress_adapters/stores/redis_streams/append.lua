-- Adds one writer's next events to a run, once. With no events, it only shows that the writer lives.
-- In a cluster the index is on another node, so it is not among the keys.
local events, state, index = KEYS[1], KEYS[2], KEYS[3]
local run, writer, role, sent, ending, silence_ms, keep_ms, changes = unpack(ARGV, 1, 8)
local first, count = 9, #ARGV - 8

local owner, ended, stored = unpack(redis.call('HMGET', state, 'owner', 'ended', 'writer:' .. writer))
stored, sent = tonumber(stored or 0), tonumber(sent)
if stored > sent then return 'ok' end -- a retry, after a reply that was lost
if role == 'owner' and owner and owner ~= writer then return 'taken' end
if ended == 'lost' then return 'lost' end
if ended then return count == 0 and 'ok' or 'ended' end

if redis.call('HSETNX', state, 'count', 0) == 1 and index then
  -- Each new run clears away up to two that have expired, so the index keeps pace.
  for _, entry in ipairs(redis.call('XRANGE', index, '-', '+', 'COUNT', 2)) do
    local its_state = state:sub(1, #state - #run) .. entry[2][2]
    if redis.call('EXISTS', its_state) == 0 then redis.call('XDEL', index, entry[1]) end
  end
  redis.call('XADD', index, '*', 'run', run)
end
if role == 'owner' then redis.call('HSET', state, 'owner', writer) end

local lifetime = keep_ms
if stored < sent then -- Redis has forgotten what it had confirmed
  redis.call('HSET', state, 'ended', 'lost')
else
  local n = redis.call('HINCRBY', state, 'count', count) - count
  for position = first, #ARGV do
    n = n + 1
    if ending == '1' and position == #ARGV then
      redis.call('XADD', events, '*', 'n', n, 'event', ARGV[position], 'last', 1)
    else
      redis.call('XADD', events, '*', 'n', n, 'event', ARGV[position])
    end
  end
  for field, value in pairs(cjson.decode(changes)) do
    if value == '' then
      redis.call('HDEL', state, field)
    else
      redis.call(field == 'started_at' and 'HSETNX' or 'HSET', state, field, value)
    end
  end
  local now = redis.call('TIME')
  local now_ms = now[1] * 1000 + math.floor(now[2] / 1000)
  redis.call('HSET', state, 'writer:' .. writer, sent + count, 'heard_at', now_ms, 'silence', silence_ms)
  if ending == '1' then redis.call('HSET', state, 'ended', 'whole') else lifetime = keep_ms + silence_ms end
end

if ending == '1' or stored < sent then
  for _, field in ipairs(redis.call('HKEYS', state)) do
    if field:find('^question:') or field:find('^answer:') then redis.call('HDEL', state, field) end
  end
end

redis.call('PEXPIRE', events, lifetime)
redis.call('PEXPIRE', state, lifetime)
if index and redis.call('PTTL', index) < tonumber(lifetime) then redis.call('PEXPIRE', index, lifetime) end
return stored < sent and 'lost' or 'ok'
