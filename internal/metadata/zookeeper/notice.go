package zookeeper

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/go-zookeeper/zk"

	"github.com/klamm/klamm/internal/metadata"
)

// maxNoticeBytes bounds what a compressed notice may inflate to.
const maxNoticeBytes = 4 << 20

var errPruned = errors.New("the notice of a commit is no longer kept")

// notice tells readers of one commit. It is JSON, in gzip if the commit would not fit in a request otherwise.
type notice struct {
	Revision  int64  `json:"revision"`
	Token     string `json:"token"`
	Previous  string `json:"previous"`
	Documents []struct {
		Path  string          `json:"path"`
		Value json.RawMessage `json:"value"` // absent for a deletion
	} `json:"documents"`
}

// encodeNotice writes by hand, because package json would reformat the values.
func encodeNotice(c metadata.Commit, token, previous string) []byte {
	data := fmt.Appendf(nil, `{"revision":%d,"token":%s,"previous":%s,"documents":[`, c.Revision, encode(token), encode(previous))
	for i, d := range c.Documents {
		if i > 0 {
			data = append(data, ',')
		}
		data = append(append(data, `{"path":`...), encode(d.Path)...)
		if d.Value != nil {
			data = append(append(data, `,"value":`...), d.Value...)
		}
		data = append(data, '}')
	}
	return append(data, "]}"...)
}

func compress(data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data) // a buffer takes everything
	_ = w.Close()
	return packed.Bytes()
}

func decodeNotice(data []byte) (n notice, err error) {
	if bytes.HasPrefix(data, []byte("{")) {
		err = json.Unmarshal(data, &n)
		return n, err
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return n, err
	}
	err = json.NewDecoder(io.LimitReader(r, maxNoticeBytes)).Decode(&n)
	return n, err
}

func (n notice) commit() metadata.Commit {
	c := metadata.Commit{Revision: n.Revision}
	for _, d := range n.Documents {
		c.Documents = append(c.Documents, metadata.Document{Path: d.Path, Value: d.Value})
	}
	return c
}

func (s *Session) noticePath(revision int64) string {
	return s.path(fmt.Sprintf("%s/%012d", noticesNode, revision))
}

// notices reads the notices after one revision, up to another.
func (s *Session) notices(c call, after, upTo int64) ([]notice, error) {
	if upTo-after > 2*keptNotices {
		return nil, errPruned
	}
	notices := make([]notice, upTo-after)
	return notices, c.each(len(notices), func(i int) error {
		path := s.noticePath(after + 1 + int64(i))
		data, _, err := c.Get(path)
		if errors.Is(err, zk.ErrNoNode) {
			return errPruned
		} else if err != nil {
			return err
		}
		if notices[i], err = decodeNotice(data); err != nil {
			return fmt.Errorf("the znode %s is damaged: %w", path, err)
		}
		return nil
	})
}
