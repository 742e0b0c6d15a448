-- Empties the intake, which jobs.lua describes. Neither function may run while a
-- worker holds jobs to sort: those are older than any that are left.

-- Removes and returns the IDs in one line of the intake, up to a turn.
local function leave_intake(name, before, count)
  local ids = call('ZRANGEBYLEX', LANES, '[' .. INTAKE .. name, '(' .. INTAKE .. name .. before, 'LIMIT', 0, count)
  for i, member in ipairs(ids) do
    write('ZREM', LANES, member)
    ids[i] = member:sub(#INTAKE + 27)
  end
  return ids
end

local function first_turn(name)
  local member = call('ZRANGEBYLEX', LANES, '[' .. INTAKE .. name, '(' .. INTAKE .. name .. 'g', 'LIMIT', 0, 1)[1]
  return member and member:sub(#INTAKE + 2, #INTAKE + 25)
end

-- Lets the jobs that no unsorted one is ahead of join their keys.
local function admit_sorted()
  local before = 'g'
  if keyed_rule then
    local head = meta.inline > 0 and open_chunk(call('LINDEX', INLET, 0)).first or kind == 'list' and call('LLEN', SOURCE) > 0 and meta.taken + 1
    local record = first_turn('u')
    before = head and string.format('%012x', 2 * head) or before
    before = record and tonumber(record:sub(1, 12), 16) < 2 * (head or math.huge) and record or before
  end
  local ids = leave_intake(not keyed_rule and first_turn('u') and 'u' or 's', before, RECORDS)
  preload(JOBS, ids)
  for _, id in ipairs(ids) do
    local job = doc(JOBS, id)
    job.intake = nil
    put(JOBS, id, job)
    enqueue(id, job, now, false)
  end
  meta.intake = (first_turn('s') or first_turn('u')) and 1 or 0
end

-- Adds records to a batch to be sorted, and leaves room for the inlet's jobs.
local function take_unsorted(batch)
  for _, id in ipairs(leave_intake('u', 'g', RECORDS / 2)) do
    add_record(batch, id)
  end
end
