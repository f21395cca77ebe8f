# Has RDoc document some of Ruby's own library, again and again for ten seconds of CPU time. It writes nothing.
require "rdoc/rdoc"

files = %w[fileutils open3 ipaddr].map { |name| $LOAD_PATH.resolve_feature_path(name).last }
while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < 10
  RDoc::RDoc.new.document(["--quiet", "--dry-run", "--force-output", "--op", "documents", *files])
end
