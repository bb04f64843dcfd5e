ranklap_add_subfolders()
