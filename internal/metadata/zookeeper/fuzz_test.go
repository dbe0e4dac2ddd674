package zookeeper

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/klamm/klamm/internal/fuzztest"
	"github.com/klamm/klamm/internal/metadata"
)

// FuzzNotices holds that a znode is read in bounded memory, and that the commit in it is written, compressed or not,
// so as to read the same.
func FuzzNotices(f *testing.F) {
	commit := metadata.Commit{Revision: 7, Documents: []metadata.Document{{Path: "a/\"b\"", Value: json.RawMessage(`{"k": [1, "<"]}`)}, {Path: "gone"}}}
	f.Add(encodeNotice(commit, "token", "previous"))
	f.Add(compress(encodeNotice(commit, "token", "")))
	f.Add(compress(bytes.Repeat([]byte(" "), 2*maxNoticeBytes)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var n notice
		var err error
		if fuzztest.Within(t, 8*maxNoticeBytes, func() { n, err = decodeNotice(data) }); err != nil {
			return
		}
		written := encodeNotice(n.commit(), n.Token, n.Previous)
		for _, form := range [][]byte{written, compress(written)} {
			if again, err := decodeNotice(form); err != nil || !reflect.DeepEqual(again.commit(), n.commit()) || again.Token != n.Token || again.Previous != n.Previous {
				t.Errorf("%s became %+v, %v", written, again, err)
			}
		}
	})
}

// FuzzConnect holds that zookeeper.connect, spelled out in full, means the same.
func FuzzConnect(f *testing.F) {
	f.Add("a, b.c:2182 ,[::1]/kafka/one/")
	f.Add("10.0.0.1:1")
	f.Fuzz(func(t *testing.T, connect string) {
		servers, chroot, err := parseConnect(connect)
		if err != nil {
			return
		}
		full := strings.Join(servers, ",") + chroot + "/"
		if again, chrootAgain, err := parseConnect(full); err != nil || !slices.Equal(again, servers) || chrootAgain != chroot || strings.Contains(chroot, "//") {
			t.Errorf("%q gives %q and %q, %v", full, again, chrootAgain, err)
		}
	})
}
