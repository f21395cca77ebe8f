# Has RDoc document some of Ruby's own library, again and again for 12 s of CPU time. It writes nothing.
require "rdoc/rdoc"

$stdout.reopen(File::NULL)
files = %w[fileutils open3 ipaddr].map { |name| $LOAD_PATH.resolve_feature_path(name).last }
while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < 12
  RDoc::RDoc.new.document(["--quiet", "--dry-run", "--force-output", "--op", "documents", *files])
end
