// Package crash kills the real daemon again and again at its work, and holds
// what comes of it against a model.
//
//	go test ./e2e/crash -run TestCrash -v -rounds 200 -seed 7
//
// Each round starts the daemon and ends it with SIGKILL. Five clusters are at
// different stages at any time, and one syncs from a second API server. While the
// daemon is up and while it is down, objects are created, written, adopted,
// replaced, marked, recorded and released, and anchors are deleted.
//
// A proxy aims the kill at a read during the start, a write of the syncer, a
// DELETE or a write of a status: before the server has it, before the daemon has
// the answer, or up to 15 ms later. The seed fixes the dice, but how far the daemon
// has come at each throw depends on the machine. Every 200 rounds, and at the end,
// the daemon runs in peace until every cluster is removed.
//
// It checks that:
//   - no acknowledged event is lost, and the store passes verify;
//   - each DELETE has the UID of an object that may go, and its intent on record;
//   - every removal finishes, with each object in the receipt once;
//   - each source of the syncer ends with one right copy.
//
// A kill leaves the kernel's page cache whole, so this does not show what a power
// cut does. For that the store relies on bbolt's order of writes, and on fsync.
package crash
