package main

import "os"

// afterParent calls stop once the parent has ended. On Windows any process can be waited for.
func afterParent(stop func()) {
	parent, err := os.FindProcess(os.Getppid())
	go func() {
		if err == nil {
			_, _ = parent.Wait()
		}
		stop()
	}()
}
