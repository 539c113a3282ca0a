-- Does nothing itself. The guard before it has an older channel migrated.

return 1
