# Scenes for the tests of Ruby. See tests/live/support/language.h for how this is run.
# The tests find a line by the word in its comment.
NAME, MILLISECONDS, NONSTOP = ARGV
SECONDS = Integer(MILLISECONDS) / 1000.0

def pause
  Process.kill(:STOP, Process.pid) unless NONSTOP
end

def spent?
  Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) >= $deadline
end

def hot(rounds = 200_000)
  sum = 0
  sum += 1 while (rounds -= 1) > 0 # HOT
  sum
end

module Walking
  def walk(&step)
    1.upto(1, &step) # WALKS
  end
end

module Zoo
  class Animal
    include Walking

    def self.feed
      new.eat # FEEDS
    end

    def eat
      walk do # EATS
        [1].each_index { hot($rounds) } # CALLS
      end
    end
  end
end

def chain
  Zoo::Animal.feed until spent? # CHAINS
end

# Each of these reaches hot() through another kind of frame.
class Kinds
  module Loud
    def prepended = super
  end
  prepend Loud

  def prepended = hot
  def original = hot
  alias aliased original
  def method_missing(*) = hot
  def matching = "a" =~ /a/ && [1].each_index { hot }
  def evaluating = eval("hot", binding, "made.rb", 7)
  def self.make = define_method(:made) { hot }
  make

  def rescuing
    raise "any"
  rescue RuntimeError
    hot
  end
end

# Its name is not its first instance variable, nor its first that is a string.
Late = Class.new do
  @label = "Early".freeze
  def named_late = hot
end

module Tools
  def self.tool = hot
end

ANONYMOUS = Class.new { def unnamed = hot }.new
SINGULAR = Object.new
def SINGULAR.alone = hot

def kinds
  all = Kinds.new
  until spent?
    all.prepended
    all.aliased
    all.absent
    all.matching
    all.evaluating
    all.made
    all.rescuing
    Late.new.named_late
    Tools.tool
    ANONYMOUS.unnamed
    SINGULAR.alone
  end
end

def in_first = (hot until spent?)
def in_second = (hot until spent?)

def threads
  [Thread.new { in_first }, Thread.new { in_second }].each(&:join)
end

def in_left(rounds) = (hot(rounds) && Fiber.yield while true)
def in_right(rounds) = (hot(rounds) && Fiber.yield while true)

def take_turns(rounds, turns)
  left = Fiber.new { in_left(rounds) }
  right = Fiber.new { in_right(rounds) }
  turns.times { left.resume; right.resume } until spent?
end

def fibers = take_turns(200_000, 1)
def switching = take_turns(1, 1000)

# Short calls, so that many ticks find a frame being pushed or popped. Each callee has one caller.
def left_leaf(number) = number.pow(2) + number.pow(3, 5)
def right_leaf(number, other = 1) = number.gcd(other) + number.bit_length
def left_branch(number) = left_leaf(number) + 1.upto(1) { |each| each + 1 }
def right_branch(number) = right_leaf(number) + 1.downto(1) { |each| each - 1 }

def calling
  until spent?
    count = 2000
    left_branch(count) + right_branch(count) while (count -= 1) > 0
  end
end

def descend(depth) = depth.zero? ? hot : descend(depth - 1)
def deep = (descend(1500) until spent?)

# Each round makes a class, a method and blocks, all with its number, and drops them for the collector.
def churn(round)
  TOPLEVEL_BINDING.eval(<<~RUBY, "round#{round}.rb")
    class Class#{round}
      def method#{round} = 1.upto(1) { hot(10_000) }
      1.upto(1) { hot(10_000) }
    end
    Class#{round}.new.method#{round}
  RUBY
  Object.send(:remove_const, "Class#{round}")
end

# A round's last digit is also in the name of a method that lasts.
10.times { |digit| eval "def ending_in_#{digit}(round) = churn(round)" }

def churn_and_collect(period)
  round = 10_000
  until spent?
    round += 1
    __send__("ending_in_#{round % 10}", round)
    yield if round % period == 0
  end
end

def evals = churn_and_collect(7) { GC.start(full_mark: false) }
def compacting = churn_and_collect(41) { GC.compact }

# Its calls of hot() lie in each part of its line table's index, on lines 2, 30, 150 and 400.
eval("def long_method(sum)\n#{(2..400).map { |line| [2, 30, 150, 400].include?(line) ? "hot\n" : "sum += 1\n" }.join}end",
     nil, "long.rb")
def long = (long_method(0) until spent?)

def forking
  child = fork do
    $deadline = SECONDS
    chain
    exit!(0)
  end
  Process.wait(child)
end

# A JIT compiler is done with the chain after this.
$rounds = 10
3.times { Zoo::Animal.feed }
$rounds = Integer(MILLISECONDS) * 4000
pause
$deadline = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + SECONDS
__send__(NAME) # MAIN
pause
exit!(0)
