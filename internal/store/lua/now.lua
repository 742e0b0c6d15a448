-- Returns Redis's clock in milliseconds. Changes nothing.

return now
