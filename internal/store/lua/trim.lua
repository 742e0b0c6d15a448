-- Trims one step of what every group has finished: all of it, or only what is
-- outside the replay window. Returns 1 if more may go. A resend trims on.

local everything = number() == 1

despite_full()
return trim(everything) and 1 or 0
