# Makes the file "ready", and then sleeps for good under a known chain of calls.

def inner
  File.write("ready", "")
  sleep 3600
end

def outer
  inner
end

outer
