-- Stores an answer, if its question is open and has no other. Sending the same one again is safe.
local state = KEYS[1]
local stage, question_id, answer = unpack(ARGV)

local question = redis.call('HGET', state, 'question:' .. stage)
if not question or question:match('^%S+') ~= question_id then return 0 end
redis.call('HSETNX', state, 'answer:' .. stage, answer)
return redis.call('HGET', state, 'answer:' .. stage) == answer and 1 or 0
