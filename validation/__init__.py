"""The judge: do the two twins agree?"""
