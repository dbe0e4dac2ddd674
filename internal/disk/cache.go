package disk

import (
	"container/list"
	"math"
	"sync"
)

// shareDescriptors divides those that the process may open. Files get a quarter, an eighth is spare for HTTP and for
// connections to other servers, and clients get the rest.
func shareDescriptors(limit uint64) (files, clients int) {
	const maxFiles, maxSpare = 32768, 1024
	forFiles, spare := min(limit/4, maxFiles), min(limit/8, maxSpare)
	return int(forFiles), int(min(limit-forFiles-spare, math.MaxInt32))
}

// ClientDescriptors returns how many connections leave the files their descriptors.
func ClientDescriptors() int {
	_, clients := shareDescriptors(descriptorLimit())
	return clients
}

// Cache caps the descriptors that its folders and handles have open, by closing the least recently used.
//
// A descriptor is in use only for the length of a disk call, never while waiting for a client, and nobody asks for a
// second while holding one. So a caller that finds them all in use can wait.
type Cache struct {
	fs    FS
	limit int

	mu     sync.Mutex
	freed  sync.Cond
	open   int       // descriptors that are open or being opened
	recent list.List // of the *Handle that have one, most recently used first
}

// NewCache returns a cache of at most limit descriptors. A limit of 0 means a quarter of what the process may open.
func NewCache(fsys FS, limit int) *Cache {
	if limit <= 0 {
		limit, _ = shareDescriptors(descriptorLimit())
	}
	c := &Cache{fs: fsys, limit: limit}
	c.freed.L = &c.mu
	return c
}

// CloseIdle closes the descriptors that nobody has used since the previous call.
func (c *Cache) CloseIdle() {
	var idle []File
	c.mu.Lock()
	for e := c.recent.Front(); e != nil; {
		h := e.Value.(*Handle)
		e = e.Next()
		if !h.used && h.users == 0 {
			idle = append(idle, c.detach(h))
		}
		h.used = false
	}
	c.mu.Unlock()
	for _, file := range idle {
		c.discard(file)
	}
}

// spend runs open, which opens one descriptor, within the cap. The caller calls refund once that is closed again, or
// if open failed.
func (c *Cache) spend(open func() error) error {
	c.mu.Lock()
	for c.open >= c.limit {
		if !c.evict() {
			c.freed.Wait()
		}
	}
	c.open++
	c.mu.Unlock()

	for {
		err := open()
		if err == nil || !OutOfDescriptors(err) {
			return err
		}
		// Sockets have taken more than their share.
		c.mu.Lock()
		evicted := c.evict()
		c.mu.Unlock()
		if !evicted {
			return err
		}
	}
}

func (c *Cache) refund() {
	c.mu.Lock()
	c.open--
	c.mu.Unlock()
	c.freed.Broadcast()
}

// evict closes the least recently used descriptor that is not in use, if there is one. It lets go of c.mu meanwhile.
func (c *Cache) evict() bool {
	for e := c.recent.Back(); e != nil; e = e.Prev() {
		if h := e.Value.(*Handle); h.users == 0 {
			file := c.detach(h)
			c.mu.Unlock()
			c.discard(file)
			c.mu.Lock()
			return true
		}
	}
	return false
}

func (c *Cache) detach(h *Handle) File {
	file := h.file
	c.recent.Remove(h.place)
	h.file, h.place = nil, nil
	return file
}

func (c *Cache) discard(file File) {
	_ = file.Close() // a failed write-back is reported by the file's next sync, through whichever descriptor
	c.refund()
}
