# The workloads of HotSpot's frames, and the tests of the releases that Debian 12 does not have.

JDK_INCLUDE = $(dir $(realpath $(shell command -v javac)))../include
JNI_FLAGS = -isystem $(JDK_INCLUDE) -isystem $(JDK_INCLUDE)/linux
JAVA_LIBRARIES := $(W)/libscenes.so $(W)/libfalse_tables.so
WORKLOADS += $(JAVA_LIBRARIES)

$(JAVA_LIBRARIES): private FLAGS = -fPIC -shared $(JNI_FLAGS)
$(W)/libscenes.so: tests/workloads/java/scenes_jni.c tests/workloads/hot.c | $(W)/scenes/Scenes.class
$(W)/libfalse_tables.so: tests/workloads/java/false_tables.c
$(BUILD)/lint/tests/workloads/java/scenes_jni.c.tidy: private INCLUDES += $(JNI_FLAGS)

$(W)/scenes/Scenes.class: $(wildcard tests/workloads/java/*.java)
	javac --release 17 -d $(W) $^
	install -m 644 $^ $(@D)

# Virtual threads need JDK 21. Only a run that needs it fetches it.
NEWER_JDK := $(BUILD)/jdk/home

$(NEWER_JDK): | tests/workloads/java/fetch-jdk.sh
	tests/workloads/java/fetch-jdk.sh $(@D)

test-live: $(if $(filter-out arm64,$(ARCH)),$(if $(filter * java,$(or $(TOPIC),*)),$(NEWER_JDK)))

# JDKS are the homes of other JDKs. By default micromamba fetches them from conda-forge.
JDKS := $(patsubst %,$(RUNTIMES)/openjdk-%/lib/jvm,21 25)
# Every javac compiles JDK 17's java.xml, which has 1,800 files.
JAVA_SOURCES := $(RUNTIMES)/openjdk-17/lib/jvm/lib/src.zip

$(RUNTIMES)/openjdk-%/lib/jvm:
	micromamba create -y -q -p $(RUNTIMES)/openjdk-$* -c conda-forge openjdk=$*

$(RUNTIMES)/%/lib/jvm/lib/src.zip: | $(RUNTIMES)/%/lib/jvm ;

.PHONY: test-java
test-runtimes: test-java
test-java: all $(BUILD)/tests/live/test_java $(JAVA_LIBRARIES) $(NEWER_JDK) $(JDKS) $(JAVA_SOURCES)
	@status=0; for jdk in $(abspath $(JDK_INCLUDE)/..) $(JDKS); do \
		$$jdk/bin/java --version; \
		$(AS_ROOT) SYSPROF_TEST_JDK=$$jdk SYSPROF_TEST_JAVA_SOURCES=$(JAVA_SOURCES) \
			$(BUILD)/tests/live/test_java '$(CASE)' || status=1; \
	done; exit $$status
