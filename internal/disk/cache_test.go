package disk

import (
	"math"
	"testing"
)

func TestFilesAndClientsLeaveEachOtherDescriptors(t *testing.T) {
	for limit, want := range map[uint64][2]int{
		1024: {256, 640}, 16_384: {4096, 11_264}, 1 << 20: {32_768, 1_014_784}, math.MaxUint64: {32_768, math.MaxInt32},
	} {
		if files, clients := shareDescriptors(limit); [2]int{files, clients} != want {
			t.Errorf("of %d, files get %d and clients %d, want %v", limit, files, clients, want)
		}
	}
}
