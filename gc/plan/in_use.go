package plan

import "inventoryd.dev/inventoryd/model"

// linkInUse keeps what an object that stays needs by name.
func linkInUse(j *judging) {
	if len(j.Users) == 0 {
		return
	}
	byName := map[model.Ref]*Verdict{}
	for v := range j.deleting {
		byName[v.Named()] = v
	}
	for _, user := range j.Users {
		for _, need := range user.Needs {
			if v := byName[need]; v != nil && !user.Terminating {
				j.keepWith(user.Meta, v, func(Keep) Keep { return Keep{model.ReasonInUse, "by " + user.Ref().String(), ForNow} })
			}
		}
	}
}
