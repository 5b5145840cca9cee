"""What a user gives as INPUT: images, video, depth, graphs and galleries."""
