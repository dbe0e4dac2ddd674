package metadata

import (
	"encoding/base64"
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"github.com/benbjohnson/immutable"
)

// Collection is documents of one kind, by names that may hold any character. Their paths end in the name in base64url.
type Collection[T any] struct {
	prefix string
	items  *immutable.Map[string, *T]
}

func newCollection[T any](prefix string) Collection[T] {
	return Collection[T]{prefix, immutable.NewMap[string, *T](hasher[string]{})}
}

// Get returns nil if there is no such document.
func (c Collection[T]) Get(name string) *T {
	item, _ := c.items.Get(name)
	return item
}

// Len returns the number of documents.
func (c Collection[T]) Len() int { return c.items.Len() }

// All yields the documents in no order.
func (c Collection[T]) All() iter.Seq2[string, *T] {
	return func(yield func(string, *T) bool) {
		for it := c.items.Iterator(); !it.Done(); {
			if name, item, _ := it.Next(); !yield(name, item) {
				return
			}
		}
	}
}

// Values yields the documents in no order, without their names.
func (c Collection[T]) Values() iter.Seq[*T] {
	return func(yield func(*T) bool) { c.All()(func(_ string, item *T) bool { return yield(item) }) }
}

// Names returns the names, sorted.
func (c Collection[T]) Names() (names []string) {
	for name := range c.All() {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// Put replaces a document of the draft's own collection, or deletes it if item is nil.
func (c *Collection[T]) Put(d *Draft, name string, item *T) {
	c.set(name, item)
	if path := c.prefix + base64.RawURLEncoding.EncodeToString([]byte(name)); item == nil {
		d.write(path, nil, 0)
	} else {
		d.write(path, item, encodedSize(item))
	}
}

func (c *Collection[T]) set(name string, item *T) {
	if item == nil {
		c.items = c.items.Delete(name)
	} else {
		c.items = c.items.Set(name, item)
	}
}

func (c Collection[T]) holds(d Document) bool { return strings.HasPrefix(d.Path, c.prefix) }

func (c *Collection[T]) read(d Document) error {
	var item *T
	name, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(d.Path, c.prefix))
	if err == nil && d.Value != nil {
		err = json.Unmarshal(d.Value, &item)
	}
	c.set(string(name), item)
	return err
}
