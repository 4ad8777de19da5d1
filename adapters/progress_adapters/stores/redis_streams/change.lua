-- Makes one change to a run, unless its record, or its writer's count, is no longer what the rule was given.
local events, state, private = KEYS[1], KEYS[2], KEYS[3]
local change, count = cjson.decode(ARGV[1]), #ARGV - 3
local new_record, new_private = ARGV[2], ARGV[3]

local writer = 'writer:' .. change.writer
local record, sent = unpack(redis.call('HMGET', state, 'record', writer))
if (record and redis.sha1hex(record) or '') ~= change.digest or tonumber(sent or 0) ~= change.sent then return 0 end
if change.erases then
  redis.call('UNLINK', events, state, private)
  return 1
end

if not record then -- the fields of format 1 go
  for _, field in ipairs(redis.call('HKEYS', state)) do
    if field ~= 'count' and field ~= 'heard_at' and not field:find('^writer:') then redis.call('HDEL', state, field) end
  end
end
if new_record ~= '' then redis.call('HSET', state, 'record', new_record) end
if new_private ~= '' then
  redis.call('SET', private, new_private)
elseif change.erases_private then
  redis.call('UNLINK', private)
end

local n = redis.call('HINCRBY', state, 'count', count) - count
for position = 4, #ARGV do
  n = n + 1
  if change.is_closed and position == #ARGV then
    redis.call('XADD', events, '*', 'n', n, 'event', ARGV[position], 'last', 1)
  else
    redis.call('XADD', events, '*', 'n', n, 'event', ARGV[position])
  end
end
if count > 0 then redis.call('HINCRBY', state, writer, count) end

if change.is_sign_of_life then
  local now = redis.call('TIME')
  redis.call('HSET', state, 'heard_at', now[1] * 1000 + math.floor(now[2] / 1000))
end
if change.lifetime ~= '' then
  redis.call('HSET', state, 'lifetime', change.lifetime)
  local expires_at = string.format('%.0f', (redis.call('HGET', state, 'heard_at') or 0) + change.lifetime)
  for _, key in ipairs(KEYS) do redis.call('PEXPIREAT', key, expires_at) end
elseif new_record ~= '' then
  redis.call('HDEL', state, 'lifetime')
  for _, key in ipairs(KEYS) do redis.call('PERSIST', key) end
end
return 1
