package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestEveryDefaultIsValid(t *testing.T) {
	for _, d := range append(Definitions(Broker), Definitions(Topic)...) {
		if d.Default != nil {
			if err := d.Validate(*d.Default); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestStrongestSourceWins(t *testing.T) {
	for _, c := range []struct {
		name   string
		values Values
		want   time.Duration
		text   string
		source Source
	}{
		{"default", Values{}, 7 * 24 * time.Hour, "604800000", FromDefault},
		{"hours", Values{Startup: map[string]string{"log.roll.hours": "2"}}, 2 * time.Hour, "7200000", FromStartup},
		{"ms over hours", Values{Startup: map[string]string{"log.roll.hours": "2", "log.roll.ms": "5"}}, 5 * time.Millisecond, "5", FromStartup},
		{"topic over broker", Values{Startup: map[string]string{"log.roll.ms": "5"}, Topic: map[string]string{"segment.ms": " 9 "}}, 9 * time.Millisecond, "9", FromTopic},
		{"too long to count", Values{Topic: map[string]string{"segment.ms": never}}, Forever, never, FromTopic},
	} {
		if got := SegmentAge.Of(c.values); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
		for _, s := range c.values.Describe(Topic) {
			if s.Definition == SegmentAge.Definition && (*s.Value != c.text || s.Source != c.source) {
				t.Errorf("%s: described as %s from source %d", c.name, *s.Value, s.Source)
			}
		}
	}
}

func TestFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "num.partitions=3\nlog.message.timestamp.type=LogAppendTime\nauto.create.topics.enable=false\nlog.cleanup.policy=compact,delete\n" +
		"super.users=User:a;\\\n  User:b\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
	read := func(content string) Values {
		path := filepath.Join(t.TempDir(), "server.properties")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		settings, err := ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		values, err := Startup(settings)
		if err != nil {
			t.Fatalf("%q: %v", content, err)
		}
		return values
	}
	want := read(clean)
	if NumPartitions.Of(want) != 3 || AutoCreateTopics.Of(want) || TimestampType.Of(want) != "LogAppendTime" {
		t.Fatalf("the clean file gave %v", want)
	}
	for _, content := range []string{
		strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.ReplaceAll(clean, "\n", "\r"),
		strings.NewReplacer("\\\n", "\\\n", "\n", " \t\n").Replace(clean), // a space after a backslash is escaped
		strings.ReplaceAll(clean, "=", " : "),
		"\ufeff" + clean,
		utf16,
		"# a comment\n\n" + strings.TrimSpace(clean),
		strings.NewReplacer("LogAppendTime", "logappendtime", "false", "FALSE", "compact,delete", "Compact , DELETE,").Replace(clean),
	} {
		if got := read(content); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %v", content, got.Startup)
		}
	}
}

func TestBadSettingsNameTheirCause(t *testing.T) {
	for setting, want := range map[string]string{
		"num.partitions=0":                                              "num.partitions: it must be at least 1",
		"num.partitions=3 # three":                                      "must be a whole number",
		"num.partitions=99999999999":                                    "must be at most 2147483647",
		"auto.create.topics.enable=yes":                                 "true or false",
		"log.cleanup.policy=shred":                                      "one of compact, delete",
		"log.dirs=/a,/b":                                                "exactly one folder",
		"klamm.batch.max.inflate.bytes=1":                               "unknown setting",
		"authorizer.class.name=x":                                       "one of org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users=admin":                                             "must look like User:NAME",
		"listener.name.a.authorizer.class.name=x":                       "cannot be honoured",
		"group.min.session.timeout.ms=99999999":                         "is above group.max",
		"group.consumer.session.timeout.ms=6000":                        "below group.consumer.min.session.timeout.ms, which is 45000",
		"group.consumer.assignors=":                                     "must name an assignor",
		"group.consumer.assignors=com.example.Mine":                     "one of uniform, range",
		"listeners=localhost:9092":                                      "must look like PLAINTEXT://HOST:PORT",
		"listeners=PLAINTEXT://:99999":                                  "up to 65535",
		"listeners=":                                                    "names no listener",
		"listener.security.protocol.map=PLAINTEXT:TLS":                  "none of PLAINTEXT, SSL",
		"ssl.provider=Conscrypt":                                        "cannot be honoured",
		"listener.name.a.plain.sasl.server.callback.handler.class=Mine": "cannot be honoured",
		"listener.name.a.ssl.client.auth=yes":                           "none, requested, required",
		"listeners=INSIDE://:1":                                         "no protocol in listener.security.protocol.map",
		"listeners=PLAINTEXT://:1,plaintext://:2":                       "twice",
		"advertised.listeners=OTHER://a:1":                              "not in listeners",
		"advertised.listeners=PLAINTEXT://0.0.0.0:1":                    "no client can reach",
	} {
		name, value, _ := strings.Cut(setting, "=")
		values, err := Startup(map[string]string{name: value})
		if err == nil {
			_, err = Listeners(values)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
}

func TestValueThatNamesWhatIsDoneAnywayIsTakenInAnyLetterCase(t *testing.T) {
	if _, err := Startup(map[string]string{"zookeeper.ssl.crl.enable": "FALSE", "ssl.trustmanager.algorithm": "pkix"}); err != nil {
		t.Error(err)
	}
}

func TestSettingsWithoutEffectAreReported(t *testing.T) {
	got := IgnoredAmong(Broker, map[string]string{"num.io.threads": "8", "log.preallocate": "true", "num.partitions": "2"})
	if want := []string{"log.preallocate", "num.io.threads"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
