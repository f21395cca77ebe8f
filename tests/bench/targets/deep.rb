# Works 35 frames deep, as runtime_cost.h describes.

require "json"

def work
  rows = Array.new(6000) { |id| { id: id, name: (id * id).to_s } }
  JSON.parse(JSON.generate(rows.sort_by { |row| row[:name] }))
end

32.times { |depth| eval "def layer_#{depth + 1} = #{depth.zero? ? 'work' : "layer_#{depth}"}" }

def lap
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  layer_32
  Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
end

while true
  Process.kill(:STOP, Process.pid)
  seconds = []
  seconds << lap while seconds.size < 40
  File.write("lap", "#{seconds.sort[20]}\n")
end
