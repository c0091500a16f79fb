-- Strings, tables and closures, in Debian's Lua.
local total = 0
for round = 1, tonumber(arg[1]) do
  local words = {}
  for i = 1, 500 do
    words[i] = string.format("%x-%d", (i * 7919 + round) % 10007, i):upper()
  end
  table.sort(words, function(a, b) return a > b end)
  for word in table.concat(words, " "):gmatch("%x+") do
    total = total + tonumber(word, 16)
  end
end
print(total)
