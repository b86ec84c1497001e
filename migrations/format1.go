package migrations

import bolt "go.etcd.io/bbolt"

func format1(tx *bolt.Tx) error {
	for _, name := range []string{"meta", "events", "clusters", "objects", "intents", "timeline", "history", "children"} {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	return nil
}
