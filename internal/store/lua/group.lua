-- Creates a group at a position, moves it there, or destroys it.
-- Returns 1 if the group existed. A resend of create or destroy finds it done.

local action, position = arg(), arg()

local existed = groups()[group] ~= nil
despite_full()
if action == 'destroy' then
  if existed then
    redis.call('XGROUP', 'DESTROY', SOURCE, group)
  end
  return existed and 1 or 0
elseif not existed then
  create_group(position)
elseif action == 'seek' then
  redis.call('XGROUP', 'SETID', SOURCE, group, position)
  note_position()
end
commit()
redis.pcall('PUBLISH', signals, META)
return existed and 1 or 0
